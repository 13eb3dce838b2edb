//! The start-up code that calls an entry, as assembly.

use super::value::{self, Value};
use super::{Entry, RunOn};
use crate::arch::{Register, abi, host_call, memory, sync_zone, tiles};
use crate::asm::error::{Complaint, Problem};
use crate::asm::runtime::SUPERVISOR_BASE;

/// Where the program starts.
pub const START: &str = "__entry_start";
const MOST_ARGUMENTS: usize = 32;
/// Hand-written workers keep scratch data above `$mworker_base`.
const SCRATCH_BYTES: u32 = 256;

/// `target` is the entry's name in its object.
pub fn source(entry: &Entry, target: &str, on: RunOn, stack: u32) -> Result<String, Complaint> {
    let mut data = String::new();
    let vertex = Value::list(entry.vertex.as_deref().unwrap_or_default());
    let vertex = vertex.map_err(|problem| blame("--vertex", entry.vertex.as_deref().unwrap_or_default(), problem))?;
    value::write_buffer("__vertex", &vertex, 1, &mut data);
    let arguments = arguments(entry, on, &mut data)?;
    let results = format!(".space {}", 8 * if on == RunOn::Workers { tiles::WORKERS } else { 1 });
    value::write_symbol("__result", &results, &mut data);
    let call = format!("{arguments}call $lr, {target:?}\n");
    let (supervisor, worker) = match on {
        RunOn::Supervisor => (call + "zero $m2\n" + SAVE_INTEGERS, String::new()),
        _ => {
            value::write_symbol("__result_float", &results, &mut data);
            (launch(on), function("__entry_worker", &worker(on, &call)))
        }
    };
    let stride = stack + SCRATCH_BYTES;
    let bases: String = (0..tiles::WORKERS)
        .map(|n| format!("setzi $m0, __worker_stacks + {}; put $WORKER{n}_BASE, $m0\n", n * stride + stack))
        .collect();
    let exit = format!("1: setzi $m0, {}; zero $m1; trap {}; bri 1b", host_call::EXIT, host_call::TRAP);
    let start = function(START, &format!("setzi $sp, {SUPERVISOR_BASE}\n{bases}{supervisor}{exit}"));
    let stacks = format!(".bss; .align 8; __worker_stacks: .space {}", stride * tiles::WORKERS);
    Ok(format!(".globl {START}\n{start}{worker}.section .interleaved\n{data}{stacks}"))
}

/// `$m2` is the offset of this context's result.
const SAVE_INTEGERS: &str = "setzi $m3, __result; st32 $m0, $m3, $m2, 0; st32 $m1, $m3, $m2, 1\n";

fn function(name: &str, body: &str) -> String {
    format!(".type {name}, @function; {name}:\n{body}\n.size {name}, . - {name}\n")
}

fn launch(on: RunOn) -> String {
    let (mnemonic, base) = if on == RunOn::Workers { ("runall", 0) } else { ("run", memory::BASE) };
    let local = sync_zone::LOCAL;
    format!("setzi $m0, __entry_worker; setzi $m1, __vertex - {base}; {mnemonic} $m0, $m1, 0; sync {local}\n")
}

/// A vertex exits by itself, and a function comes back.
fn worker(on: RunOn, call: &str) -> String {
    let number = crate::arch::csr::wsr::CTXTID_M1.mask();
    let offset = match on {
        RunOn::Workers => format!("get $m2, $WSR; and $m2, $m2, {number}; shl $m2, $m2, 3"),
        _ => "zero $m2".into(),
    };
    let floats = "setzi $m3, __result_float; st64 $a0:1, $m3, $m2, 0";
    format!("mov $sp, $mworker_base\n{call}{offset}\n{SAVE_INTEGERS}{floats}; exitz $mzero")
}

/// The instructions that pass the arguments, as the ABI has it. Their values are added to `data`.
fn arguments(entry: &Entry, on: RunOn, data: &mut String) -> Result<String, Complaint> {
    if entry.arguments.len() > MOST_ARGUMENTS {
        return Err(Complaint::new(format!("{} arguments, expected at most {MOST_ARGUMENTS}", entry.arguments.len())));
    }
    let mut integers = (0..abi::ARGUMENTS as u8).map(Register::M);
    let mut floats = (0..abi::FLOAT_ARGUMENTS as u8).map(Register::A);
    let (mut words, mut stores, mut loads) = (String::new(), Vec::new(), String::new());
    let mut used = Vec::new();
    // A vertex that is an ordinary function takes its state first.
    if entry.vertex.is_some() {
        integers.next();
        loads += "setzi $m0, __vertex\n";
    }
    for (position, text) in entry.arguments.iter().enumerate() {
        let refuse = |message: String| Err(blame("--arg", text, Problem::new(0, message)));
        let (chosen, value) = Value::argument(text).map_err(|problem| blame("--arg", text, problem))?;
        words += &(value.word(&format!("__arg{position}"), data) + "\n");
        let in_float = matches!(value, Value::Float(_)) && on != RunOn::Supervisor;
        let register = chosen.or_else(|| if in_float { floats.next() } else { integers.next() });
        match register {
            Some(Register::A(_)) if on == RunOn::Supervisor => {
                return refuse("the supervisor has no $a registers".into());
            }
            Some(register) if used.contains(&register) => return refuse(format!("{register} already has an argument")),
            Some(register) => loads += &format!("ld32 {register}, $lr, {position}\n"),
            None => stores.push(format!("ld32 $m0, $lr, {position}; st32 $m0, $sp, {}\n", stores.len())),
        }
        used.extend(register);
    }
    *data += &format!(".align 4; .Larguments:\n{words}");
    let frame = (4 * stores.len()).next_multiple_of(8);
    Ok(format!("setzi $lr, .Larguments; sub $sp, $sp, {frame}\n{}{loads}", stores.concat()))
}

fn blame(option: &str, text: &str, problem: Problem) -> Complaint {
    let Complaint { message, hint, .. } = *problem.complaint;
    let forms = "a value is an integer or a symbol, 1.5, 1.5h, a buffer such as [1, 2] or [0; 64], or @FILE";
    let text = &text[..text.floor_char_boundary(60)];
    Complaint::new(format!("{option} {text}: {message}")).hint(hint.unwrap_or(forms.into()))
}
