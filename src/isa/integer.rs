//! Arithmetic, logic and permutations on words, which both lanes share.

use super::Op;

/// The bytes of `x` (0 to 3) and `y` (4 to 7) that `picks` names, lowest first.
#[inline(always)]
fn pick(x: u32, y: u32, picks: [usize; 4]) -> u32 {
    let bytes = (u64::from(y) << 32 | u64::from(x)).to_le_bytes();
    u32::from_le_bytes(picks.map(|index| bytes[index]))
}

/// The result of an instruction whose sources are `x` and `y`; none if `op` is of another kind.
#[inline(always)]
pub fn evaluate(op: Op, x: u32, y: u32) -> Option<u32> {
    Some(match op {
        Op::Setzi => y,
        Op::Atom => x,
        Op::Add => x.wrapping_add(y),
        Op::Mul => x.wrapping_mul(y),
        Op::And => x & y,
        Op::Andc => x & !y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::Xnor => !(x ^ y),
        Op::Not => !x,
        Op::Shl => x.wrapping_shl(y),
        Op::Shr => x.wrapping_shr(y),
        Op::Shrs => (x as i32).wrapping_shr(y) as u32,
        Op::Cmpeq => (x == y).into(),
        Op::Cmpne => (x != y).into(),
        Op::Cmpslt => ((x as i32) < y as i32).into(),
        Op::Cmpult => (x < y).into(),
        Op::Min => (x as i32).min(y as i32) as u32,
        Op::Max => (x as i32).max(y as i32) as u32,
        // Inferred: the compiler avoids `abs`, as it would if the most negative number saturated.
        Op::Abs => (x as i32).saturating_abs() as u32,
        Op::Clz => x.leading_zeros(),
        Op::Popc => x.count_ones(),
        Op::Cms => (x ^ (x as i32 >> 31) as u32).leading_zeros() - 1,
        Op::Bitrev8 => x.reverse_bits().swap_bytes(),
        Op::Shuf8x8lo => pick(x, y, [0, 4, 1, 5]),
        Op::Shuf8x8hi => pick(x, y, [2, 6, 3, 7]),
        Op::Sort8x8lo => pick(x, y, [0, 2, 4, 6]),
        Op::Sort8x8hi => pick(x, y, [1, 3, 5, 7]),
        Op::Roll8r => pick(x, y, [1, 2, 3, 4]),
        Op::Roll8l => pick(x, y, [3, 4, 5, 6]),
        Op::Swap8 => pick(x, y, [1, 0, 3, 2]),
        Op::Sort8 => pick(x, y, [0, 2, 1, 3]),
        Op::Sort4x16lo => pick(x, y, [0, 1, 4, 5]),
        Op::Sort4x16hi => pick(x, y, [2, 3, 6, 7]),
        Op::Roll16 => pick(x, y, [2, 3, 4, 5]),
        _ => return None,
    })
}

/// As [`evaluate`], for the instructions on pairs of registers.
#[inline(always)]
pub fn evaluate_pairs(op: Op, x: [u32; 2], y: [u32; 2]) -> Option<[u32; 2]> {
    let each = |op| Some([evaluate(op, x[0], y[0])?, evaluate(op, x[1], y[1])?]);
    match op {
        Op::And64 => each(Op::And),
        Op::Andc64 => each(Op::Andc),
        Op::Or64 => each(Op::Or),
        Op::Not64 => each(Op::Not),
        Op::Sort4x32lo => Some([x[0], y[0]]),
        Op::Sort4x32hi => Some([x[1], y[1]]),
        Op::Roll32 => Some([x[1], y[0]]),
        _ => None,
    }
}
