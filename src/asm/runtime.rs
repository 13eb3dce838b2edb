//! Stands in for the SDK's runtime library: only what is used and that no file defines.

use super::error::LoadError;
use super::link::Names;
use super::object::Object;
use crate::arch::host_call;
use std::collections::BTreeSet;

/// Bytes of stack for each context, unless the user says otherwise.
pub const DEFAULT_STACK: u32 = 4096;
/// The compiler's stack check compares with a 16-bit immediate.
pub const LARGEST_STACK: u32 = 0xfff8;
/// The top of the supervisor's stack.
pub const SUPERVISOR_BASE: &str = "__supervisor_base";

/// The macro of `runtime.s` that is the body of a routine.
fn body(name: &str) -> Option<&'static str> {
    let plain = name.strip_prefix("__supervisor_").or(name.strip_prefix("__"));
    Some(match (name, plain.unwrap_or_default()) {
        ("memcpy" | "memmove", _) | (_, "memcpy" | "memmove") => "move",
        ("memset", _) | (_, "memset") => "set",
        ("memcmp", _) | (_, "memcmp") => "compare",
        ("_stackoverflow" | "abort", _) => "fail",
        (_, "st8") => "store 1",
        (_, "st16" | "st16_misaligned") => "store 2",
        (_, "st32_align1" | "st32_align2") => "store 4",
        (_, "st16f" | "st16f_misaligned") => "store_float 2",
        (_, "st32f_align1" | "st32f_align2") => "store_float 4",
        (_, "udivsi3") => "divide $m0, 0",
        (_, "umodsi3") => "divide $m2, 0",
        (_, "divsi3") => "divide $m0, 1",
        (_, "modsi3") => "divide $m2, 1",
        _ => return None,
    })
}

fn definition(name: &str, stack: u32) -> Option<String> {
    Some(match name {
        "__worker_stack_max_growth_plus_one" | "__supervisor_stack_max_growth_plus_one" => {
            format!(".set {name}, {stack} + 1")
        }
        SUPERVISOR_BASE => format!(".bss; .align 8; __supervisor_stack: .space {stack}; {name}: .space 8"),
        _ => format!(".text; .type {name}, @function; {name}: {}; .size {name}, . - {name}", body(name)?),
    })
}

/// An object that defines the runtime's symbols that `objects` use.
pub fn supply(objects: &[Object], stack: u32) -> Result<Object, LoadError> {
    let names = Names::new(objects)?;
    let undefined = names.all().filter(|&id| names.definition(id).is_none());
    let wanted: BTreeSet<_> = undefined.map(|id| &*names.symbol(id).name).collect();
    let defined = wanted.iter().filter_map(|name| Some(format!(".globl {name}; {}\n", definition(name, stack)?)));
    let text: String = defined.collect();
    if text.is_empty() {
        return Ok(Object::default());
    }
    let constants = format!(".set .Lexit, {}; .set .Lhost_call, {}", host_call::EXIT, host_call::TRAP);
    super::generate("ipudbg's runtime", &format!("{constants}\n{}\n{text}", include_str!("runtime.s")))
}
