//! The x86 registers that carry IPU ones, by their DWARF numbers.

use crate::arch::Register;

pub const PC: gimli::Register = gimli::X86::RA;

/// `$m0` to `$m15` are eax, edx, ecx, ebx, esi, edi, st1-st3, ebp, eflags, esp and st4-st7.
const M: [u16; 16] = [0, 2, 1, 3, 6, 7, 12, 13, 14, 5, 9, 4, 15, 16, 17, 18];
/// `$a0` to `$a7` are xmm0-xmm7. The rest hold no variables.
const A: [u16; 8] = [21, 22, 23, 24, 25, 26, 27, 28];

pub fn carrier(register: Register) -> Option<gimli::Register> {
    match register {
        Register::M(number) => M.get(usize::from(number)),
        Register::A(number) => A.get(usize::from(number)),
        Register::Csr(_) => None,
    }
    .map(|&number| gimli::Register(number))
}

/// Whether GDB would convert a float that is held in this register, as it must for the x87's 80 bits.
pub fn is_x87(register: gimli::Register) -> bool {
    (gimli::X86::ST0..=gimli::X86::ST7).contains(&register)
}

/// The registers that the vendor's compiler means by a DWARF number. It counts `$a0` as 15, over `$m15`.
pub fn from_compiler(number: gimli::Register) -> Vec<Register> {
    let (file, first, count): (fn(u8) -> Register, _, _) = match number.0 {
        number @ 0..15 => (Register::M, number, 1),
        number @ 15..32 => (Register::A, number - 15, 1),
        number @ 32..40 => (Register::M, 2 * (number - 32), 2),
        number @ 40..48 => (Register::A, 2 * (number - 40), 2),
        number @ 48..52 => (Register::A, 4 * (number - 48), 4),
        _ => return Vec::new(),
    };
    (first..first + count).map(|number| file(number as u8)).collect()
}
