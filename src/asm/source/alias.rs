//! Turns the vendor's aliases and short forms into real instructions.

use super::expr::Operator;
use super::instruction::{Operands, rows_named};
use super::operand::Operand;
use crate::arch::{Csr, abi};
use crate::asm::error::Problem;
use crate::isa::Kind;

/// Mnemonics that no row has.
pub const NAMES: [&str; 8] = ["nop", "fnop", "zero", "mov", "movnz", "swap16", "strap", "ldconst"];

/// The mnemonics that have a signed and an unsigned row, which a final `s` or `z` chooses between.
const EITHER_SIGN: [&str; 5] = ["add", "cmpeq", "max", "min", "sub"];

/// The real mnemonic, and the kind of immediate that was insisted on. `operands` become the real ones.
pub fn resolve<'a>(mnemonic: &'a str, operands: &mut Operands) -> Result<(&'a str, Option<Kind>), Problem> {
    let plain = |suffix| mnemonic.strip_suffix(suffix).filter(|plain| EITHER_SIGN.contains(plain));
    let (mnemonic, mut immediate) = match (plain('s'), plain('z')) {
        (Some(plain), _) => (plain, Some(Kind::Signed)),
        (_, Some(plain)) => (plain, Some(Kind::Unsigned)),
        _ => (mnemonic, None),
    };
    let kinds: smallvec::SmallVec<_, 5> = operands.iter().map(Operand::kind).collect();
    let mut with = |real, more: &[Operand]| {
        operands.extend(more.iter().cloned());
        real
    };
    let real = match (mnemonic, &kinds[..]) {
        ("nop", []) => with("setzi", &[Operand::register(Kind::M, 14), Operand::number(0)]),
        ("fnop", []) => with("setzi", &[Operand::register(Kind::A, 13), Operand::number(0)]),
        ("strap", []) => with("put", &[Operand::number(255), Operand::zero(Kind::M)]),
        ("zero", &[Some(kind @ (Kind::M | Kind::A))]) => with("or", &[Operand::zero(kind), Operand::zero(kind)]),
        ("zero", &[Some(kind @ Kind::APair)]) => with("or64", &[Operand::zero(kind), Operand::zero(kind)]),
        ("mov", [Some(Kind::M), Some(Kind::M)] | [Some(Kind::A), Some(Kind::A)]) => with("or", &[Operand::number(0)]),
        ("mov", [Some(Kind::M), Some(Kind::A)]) => "atom",
        ("mov", [Some(Kind::APair), Some(Kind::APair)]) => with("or64", &[Operand::zero(Kind::APair)]),
        ("movnz", _) => "movz",
        ("swap16", [Some(_), Some(_)]) => {
            operands.push(operands[1].clone());
            "roll16"
        }
        ("get", [Some(Kind::A), _]) => "uget",
        ("put", [_, Some(Kind::A)]) => "uput",
        ("sub", [_, Some(_), None]) => {
            operands[2] = Operand::Value(operands[2].clone().into_expr().then(Operator::Multiply, -1));
            immediate = Some(Kind::Signed);
            "add"
        }
        ("stm32step", [_, Some(_), _]) => {
            if let Operand::Register { suffix: suffix @ "+=", .. } = &mut operands[1] {
                *suffix = "";
            }
            mnemonic
        }
        ("f16v4sisov2amp", _) => "f16v4sisoamp",
        ("f16v4sisov2slic", _) => "f16v4sisoslic",
        (_, [_, _, _]) if has_optional_delta(mnemonic) => {
            operands.insert(2, Operand::register(Kind::M, abi::ZERO));
            mnemonic
        }
        _ if NAMES.contains(&mnemonic) => return Err(misuse(mnemonic, &kinds)),
        _ => mnemonic,
    };
    number_control_registers(real, operands)?;
    Ok((real, immediate))
}

/// `ld32 d, base, offset` leaves out a delta of `$m15`.
fn has_optional_delta(mnemonic: &str) -> bool {
    rows_named(mnemonic).first().is_some_and(|row| {
        (row.load || row.store) && row.operands.len() == 4 && !row.operands.iter().any(|operand| operand.is_updated())
    })
}

/// `uget` and `uput` count from 0x100, and `get` and `put` cannot reach that far.
fn number_control_registers(mnemonic: &str, operands: &mut Operands) -> Result<(), Problem> {
    for operand in operands {
        let Operand::Csr(csr, offset) = *operand else { continue };
        let through = match (mnemonic, csr.index() >= Csr::UPPER) {
            ("uget" | "uput", false) => "$m",
            ("get" | "put", true) => "$a",
            ("uget" | "uput", true) => {
                *operand = Operand::Value(super::Expr::number((csr.index() - Csr::UPPER).into(), offset));
                continue;
            }
            _ => continue,
        };
        return Err(Problem::new(offset, format!("${csr} can only be reached through an {through} register")));
    }
    Ok(())
}

fn misuse(mnemonic: &str, kinds: &[Option<Kind>]) -> Problem {
    let hint = match (mnemonic, kinds) {
        ("mov", [Some(Kind::A), Some(Kind::M)]) => "nothing copies $m to $a: store it, then load it",
        ("mov", [_, None]) => "a constant is loaded by setzi, or by ldconst if it needs more than 20 bits",
        ("mov", _) => "its forms are `mov $m, $m`, `mov $m, $a`, `mov $a, $a` and `mov $a0:1, $a0:1`",
        ("zero", _) => "it takes one $m or $a register, or an $a pair",
        ("swap16", _) => "it takes two $m or two $a registers",
        ("ldconst", _) => "it takes an $m or $a register and a value, and cannot be in a bundle",
        _ => "it takes none",
    };
    Problem::new(0, format!("wrong operands for {mnemonic}")).hint(hint)
}
