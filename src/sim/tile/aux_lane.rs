//! The aux lane. It works out an instruction's effect without writing, as a bundle needs.

use crate::arch::{Context, Csr, Exception, csr};
use crate::isa::Op;
use crate::isa::integer;
use crate::sim::decode::{Decoded, flag};
use crate::sim::float::{self, Format, Function, Lanewise, Unit, half, pack_halves};
use crate::sim::registers::Registers;
use crate::sim::stop::{Gap, Stop};

const GENERATOR: [Csr; 4] = [csr::PRNG_0_0, csr::PRNG_0_1, csr::PRNG_1_0, csr::PRNG_1_1];

/// What an aux-lane instruction is about to write.
pub struct Effect {
    /// The result; only the first word if that is one register.
    values: [u32; 2],
    /// Bits for `$FP_STS`.
    raised: u32,
    besides: Besides,
}

enum Besides {
    Nothing,
    Put(Csr),
    Accumulate([u32; 2]),
    /// The values are the random generator's new state.
    Draw,
}

impl Effect {
    #[inline(never)]
    pub fn apply(self, decoded: &Decoded, registers: &mut Registers) {
        write_result(decoded, self.values, registers);
        registers[csr::FP_STS] |= self.raised;
        match self.besides {
            Besides::Nothing => {}
            Besides::Put(csr) => put_upper(registers, csr, self.values[0]),
            Besides::Accumulate(sums) => (registers.accumulators, registers.accumulators_lost) = (sums, 0),
            Besides::Draw => [registers[GENERATOR[0]], registers[GENERATOR[1]]] = self.values,
        }
    }
}

#[inline(always)]
fn sources(registers: &Registers, decoded: &Decoded) -> ([u32; 2], [u32; 2]) {
    let (x, y) = (registers.group::<2>(decoded.operands[1]), registers.group::<2>(decoded.operands[2]));
    if !decoded.has(flag::BROADCAST | flag::BROADCAST_UPPER) {
        return (x, y);
    }
    let repeated = match decoded.lanewise {
        Some(lanewise) if lanewise.format == Format::F32v2 => x[0],
        _ if decoded.has(flag::BROADCAST) => (x[0] & 0xffff) * 0x1_0001,
        _ => (x[0] >> 16) * 0x1_0001,
    };
    ([repeated; 2], y)
}

/// The result of a common instruction that has no other effect.
#[inline(always)]
pub fn plainly(registers: &Registers, decoded: &Decoded) -> Option<[u32; 2]> {
    if let Some(lanewise) = decoded.lanewise {
        return plainly_in_lanes(registers, decoded, lanewise);
    }
    let (x, y) = sources(registers, decoded);
    on_bits(decoded, x, y)
}

/// The same, for a caller that knows the instruction's `lanewise`.
#[inline(always)]
pub fn plainly_in_lanes(registers: &Registers, decoded: &Decoded, lanewise: Lanewise) -> Option<[u32; 2]> {
    let (x, y) = sources(registers, decoded);
    lanewise.plainly(registers[csr::FP_CTL], x, y)
}

#[inline(always)]
fn on_bits(decoded: &Decoded, x: [u32; 2], y: [u32; 2]) -> Option<[u32; 2]> {
    let word = integer::evaluate(decoded.op, x[0], y[0].wrapping_add(decoded.number));
    word.map(|word| [word, 0]).or_else(|| integer::evaluate_pairs(decoded.op, x, y))
}

#[inline(always)]
pub fn write_result(decoded: &Decoded, values: [u32; 2], registers: &mut Registers) {
    registers[decoded.result] = values[0];
    if !decoded.written_a.is_power_of_two() {
        registers[decoded.result.plus(1)] = values[1];
    }
}

/// Any instruction of the lane.
#[inline(never)]
pub fn evaluate(registers: &Registers, decoded: &Decoded) -> Result<Effect, Stop> {
    let (x, y) = sources(registers, decoded);
    let (mut unit, mut besides) = (Unit::new(registers[csr::FP_CTL]), Besides::Nothing);
    let single = f32::from_bits(x[0]);
    let upper = || {
        let mut in_workers =
            Context::workers().filter_map(|worker| Csr::from_index(worker, Csr::UPPER + decoded.number));
        in_workers.next().ok_or(Exception::InvalidOp)
    };
    // Only the lanes that an instruction has may raise flags.
    let lanes = |count: usize, each: &mut dyn FnMut(usize) -> u32| -> [u32; 4] {
        std::array::from_fn(|lane| if lane < count { each(lane) } else { 0 })
    };
    let singles = |[low, high, ..]: [u32; 4]| [low, high];
    let halves = |lanes: [u32; 4]| pack_halves(lanes.map(|lane| lane as u16));
    let values = match decoded.op {
        _ if let Some(lanewise) = decoded.lanewise => unit.lanewise(lanewise, x, y),
        Op::F32fromi32 | Op::F32fromui32 => {
            let exact = if decoded.op == Op::F32fromi32 { f64::from(x[0] as i32) } else { f64::from(x[0]) };
            if f64::from(exact as f32) != exact {
                unit.rounds();
            }
            [(exact as f32).to_bits(), 0]
        }
        Op::F32toi32 | Op::F32toui32 => {
            let range =
                if decoded.op == Op::F32toi32 { i32::MIN.into()..=i32::MAX.into() } else { 0.0..=u32::MAX.into() };
            let whole = Some(f64::from(unit.whole(single)?)).filter(|whole| range.contains(whole));
            [whole.ok_or(Gap::Conversion)? as i64 as u32, 0]
        }
        Op::F32int if single.is_nan() => [unit.widen(single), 0],
        Op::F32int => [float::whole(single, decoded.number)?.to_bits(), 0],
        Op::F16tof32 => [unit.widen(half(x, 0)), 0],
        Op::F16v2tof32 => [0, 1].map(|lane| unit.widen(half(x, lane))),
        Op::F32tof16 => pack_halves([unit.narrow(single); 4]),
        Op::F32v2tof16 | Op::F32v4tof16 => {
            let (sources, count) =
                (registers.group::<4>(decoded.operands[1]), if decoded.op == Op::F32v2tof16 { 2 } else { 4 });
            halves(lanes(count, &mut |lane| unit.narrow(f32::from_bits(sources[lane])).into()))
        }
        Op::F16v2sum | Op::F16v4sum => {
            let count = if decoded.op == Op::F16v2sum { 1 } else { 2 };
            singles(lanes(count, &mut |pair| {
                unit.calculate(Function::Add, half(x, 2 * pair), half(x, 2 * pair + 1)).to_bits()
            }))
        }
        Op::F16v2maxc | Op::F16v4maxc => {
            // A scalar half fills both halves of its register.
            let pairs = if decoded.op == Op::F16v2maxc { [x[0]; 2] } else { x };
            halves(lanes(2, &mut |pair| {
                let larger = unit.extreme(Function::Max, half(pairs, 2 * pair), half(pairs, 2 * pair + 1));
                unit.narrow(larger).into()
            }))
        }
        Op::F32v2axpy => {
            besides = Besides::Accumulate([0, 1].map(|lane| {
                let product =
                    unit.calculate(Function::Mul, f32::from_bits(registers[csr::TAS]), f32::from_bits(x[lane]));
                unit.calculate(Function::Add, product, f32::from_bits(y[lane])).to_bits()
            }));
            if registers.accumulators_lost != 0 && decoded.written_a != 0 {
                return Err(Gap::UnsavedAccumulators.into());
            }
            registers.accumulators
        }
        Op::Urand32 | Op::Urand64 => {
            besides = Besides::Draw;
            draw([registers[GENERATOR[0]], registers[GENERATOR[1]]])
        }
        Op::Uget => [upper().map(|csr| if Registers::stores(csr) { registers[csr] } else { 0 })?, 0],
        Op::Uput => {
            besides = Besides::Put(upper()?);
            x
        }
        op => on_bits(decoded, x, y).ok_or(Gap::Instruction(op))?,
    };
    Ok(Effect { values, raised: unit.finish()?, besides })
}

/// The hardware's generator is not public. This one only promises varied bits, and the same in every run.
fn draw([low, high]: [u32; 2]) -> [u32; 2] {
    const MULTIPLIER: u64 = 0x5851_f42d_4c95_7f2d;
    let state = (u64::from(high) << 32 | u64::from(low)).wrapping_add(1).wrapping_mul(MULTIPLIER).rotate_left(29);
    [state as u32, (state >> 32) as u32]
}

fn put_upper(registers: &mut Registers, target: Csr, value: u32) {
    match target {
        csr::FP_STS => {}
        csr::FP_CLR => {
            registers[csr::FP_STS] &= !value;
            if csr::fp_clr::ZAACC.is_set(value) {
                (registers.accumulators, registers.accumulators_lost) = ([0; 2], 0);
            }
        }
        csr::PRNG_SEED => GENERATOR.into_iter().for_each(|state| registers[state] = value),
        _ => registers[target] = value,
    }
}
