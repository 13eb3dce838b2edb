//! The aux lane. It works out an instruction's effect without writing, as a bundle needs.

use crate::arch::{Context, Csr, Exception, csr};
use crate::isa::Op;
use crate::sim::decode::{Decoded, flag};
use crate::sim::integer;
use crate::sim::registers::Registers;
use crate::sim::stop::{Gap, Stop};

/// What an aux-lane instruction is about to write.
pub struct Effect {
    /// The result; only the first word if that is one register.
    values: [u32; 2],
    besides: Besides,
}

enum Besides {
    Nothing,
    Put(Csr),
}

impl Effect {
    #[inline(always)]
    pub fn apply(self, decoded: &Decoded, registers: &mut Registers) {
        match decoded.written_a.count_ones() {
            1 => registers[decoded.result] = self.values[0],
            _ => registers.set_group(decoded.result, self.values),
        }
        match self.besides {
            Besides::Nothing => {}
            Besides::Put(csr) => put_upper(registers, csr, self.values[0]),
        }
    }
}

#[inline(always)]
pub fn evaluate(registers: &Registers, decoded: &Decoded) -> Result<Effect, Stop> {
    let plain = |values| Ok(Effect { values, besides: Besides::Nothing });
    let (mut x, y) = (registers.group::<2>(decoded.operands[1]), registers.group::<2>(decoded.operands[2]));
    if decoded.has(flag::BROADCAST | flag::BROADCAST_UPPER) {
        let half = if decoded.has(flag::BROADCAST) { x[0] & 0xffff } else { x[0] >> 16 };
        x = [half * 0x1_0001; 2];
    }
    if let Some(value) = integer::evaluate(decoded.op, x[0], y[0].wrapping_add(decoded.number)) {
        return plain([value, 0]);
    }
    if let Some(values) = integer::evaluate_pairs(decoded.op, x, y) {
        return plain(values);
    }
    let upper = || {
        let worker = Context::workers().next()?;
        Csr::from_index(worker, Csr::UPPER + decoded.number)
    };
    match decoded.op {
        Op::Uget => plain([get_upper(registers, upper().ok_or(Exception::InvalidOp)?), 0]),
        Op::Uput => Ok(Effect { values: x, besides: Besides::Put(upper().ok_or(Exception::InvalidOp)?) }),
        op => Err(Gap::Instruction(op).into()),
    }
}

fn get_upper(registers: &Registers, csr: Csr) -> u32 {
    if Registers::stores(csr) { registers[csr] } else { 0 }
}

fn put_upper(registers: &mut Registers, target: Csr, value: u32) {
    match target {
        csr::FP_STS => {}
        csr::FP_CLR => {
            registers[csr::FP_STS] &= !value;
            if csr::fp_clr::ZAACC.is_set(value) {
                registers.accumulators = Some([0; 2]);
            }
        }
        csr::PRNG_SEED => {
            for (word, state) in (1..).zip([csr::PRNG_0_0, csr::PRNG_0_1, csr::PRNG_1_0, csr::PRNG_1_1]) {
                registers[state] = value.rotate_left(8 * word) ^ word;
            }
        }
        _ => registers[target] = value,
    }
}
