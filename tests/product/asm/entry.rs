use super::object_file::ObjectFile;
use crate::support::{Outcome, Scratch};

/// Runs `source` to its end with these options, and then checks each expression.
#[track_caller]
fn run(source: &str, options: &[&str], checks: &[&str]) -> Outcome {
    let scratch = Scratch::new();
    scratch.file("kernel.s", source);
    scratch.file("input.bin", [1, 2, 3, 4]);
    let checks: Vec<_> = checks.iter().map(|check| format!("expect {check}")).collect();
    let commands: Vec<_> = ["continue"].into_iter().chain(checks.iter().map(String::as_str)).collect();
    scratch.script(&[&["kernel.s"], options].concat(), &commands)
}

#[test]
fn a_function_takes_its_arguments_and_leaves_its_result() {
    let source = "f: mul $m0, $m0, $m1; add $m0, $m0, $m3; ld32 $m1, $sp, 1; br $lr";
    for on in ["supervisor", "worker"] {
        let arguments = ["6", "-7", "0", "100", "0", "f + 1"].map(|value| ["--arg", value]).concat();
        let options = [&["--entry", "f", "--on", on], &arguments[..]].concat();
        run(source, &options, &["*__result == 58", "*(__result + 4) == f + 1"]).exits(0).prints("exited");
    }
}

#[test]
fn floats_go_in_a_registers_and_any_register_can_be_named() {
    let source = "f: f32mul $a0, $a0, $a1; mov $m0, $m4; br $lr";
    let options = ["--entry", "f", "--arg", "1.5", "--arg", "m4=9", "--arg", "-4.0"];
    run(source, &options, &["*__result_float == 0xc0c00000", "*__result == 9"]).exits(0);
}

#[test]
fn a_vertex_gets_its_state_and_buffers_on_all_six_workers() {
    let source = "__runCodelet_Fill:
        get $m0, $WSR; and $m0, $m0, 7
        ld32 $m1, $mvertex_base, 0; ld32 $m2, $mvertex_base, 1; ld32 $m2, $m2, 0
        add $m2, $m2, $m0; stm32 $m2, $m1, $m0
        exitz $mzero";
    let options = ["--entry", "Fill", "--on", "workers", "--vertex", "[0; 6], @input.bin, 1.0h, 2.0h"];
    let checks = ["*__vertex_0 == 0x04030201", "*(__vertex_0 + 20) == 0x04030206", "*(__vertex + 8) == 0x40003c00"];
    run(source, &options, &checks).exits(0);
}

#[test]
fn a_supervisor_vertex_is_recognised_and_its_workers_have_stacks_of_their_own() {
    let source = "
        vertex: setzi $m1, worker; runall $m1, $m0, 1; sync 2; br $lr
        worker: st32 $mworker_base, $mvertex_base, 0; exitz $mzero";
    let options = ["--entry", "vertex", "--vertex", "0,0,0,0,0,0", "--stack", "1024"];
    run(source, &options, &["*(__vertex + 20) - *(__vertex + 16) >= 1024", "*__vertex > 0x4c000"]).exits(0);
    run(source, &["--entry", "vertex", "--on", "worker"], &[]).exits(2).complains("use --on supervisor");
}

#[test]
fn a_wrong_entry_or_value_is_named() {
    let refused = |options: &[&str], expected| {
        run("total: br $lr; .data; table: .long 0", options, &[]).exits(2).complains(expected);
    };
    refused(&["--entry", "totl"], "did you mean total?");
    refused(&["--entry", "table"], "table is data");
    refused(&["--entry", "total", "--arg", "[1, 2"], "--arg [1, 2: expected \"]\"");
    refused(&["--entry", "total", "--arg", "tabel"], "tabel is not defined");
    refused(&["--entry", "total", "--arg", "1 << 40"], "out of range");
    refused(&["--entry", "total", "--arg", "[0; 600000]"], "a tile has room for a count of 1 to 159744");
    refused(&["--entry", "total", "--vertex", "@absent"], "cannot read absent");
    refused(&["--entry", "total", "--stack", "12"], "expected a multiple of 8");
}

/// A function with the compiler's stack check, which takes `$m0` bytes of stack.
fn checked_function() -> Vec<u8> {
    let source = "sub $sp, $sp, $m0; sub $m6, $m12, $sp; cmpult $m6, $m6, 0; brz $m6, 0; add $sp, $sp, $m0; br $lr";
    let relocations = [(8, 2, "__worker_stack_max_growth_plus_one", 0), (12, 8, "_stackoverflow", 0)];
    ObjectFile::new().function("_ZN3ipu4growEj", source, &relocations).bytes()
}

#[test]
fn compiled_code_is_found_by_its_plain_name_and_stops_when_its_stack_overflows() {
    let scratch = Scratch::new();
    scratch.file("grow.o", checked_function());
    let grow = |bytes| scratch.run(&["run", "grow.o", "--entry", "ipu::grow", "--stack", "512", "--arg", bytes]);
    grow("512").exits(0);
    let overflowed = grow("520").exits(1);
    assert!(!overflowed.stdout.contains("__result"));
    assert!((overflowed.stdout + &overflowed.stderr).contains("_stackoverflow"));
    let arguments = ["grow.o", "--entry", "ipu::grow", "--stack", "512", "--arg", "520"];
    scratch.script(&arguments, &["continue", "why"]).prints("raise --stack");
    scratch.script(&["grow.o"], &["bt"]).complains("use --entry");
}

/// Calls a routine of the runtime for each case, and gives the words of `memory` and each result.
fn call_runtime(memory: &[u8], calls: &[(&str, [String; 3])]) -> Vec<u8> {
    let scratch = Scratch::new();
    scratch.file("memory.bin", memory);
    let mut source = String::from("test: mov $m7, $lr; setzi $m8, results\n");
    for (name, [x, y, z]) in calls {
        source +=
            &format!("ldconst $m0, {x}; ldconst $m1, {y}; ldconst $m2, {z}; ldconst $a0, {y}; call $lr, {name}\n");
        source += "st32step $m0, $mzero, $m8+=, 1\n";
    }
    source += &format!("br $m7; .data; memory: .incbin \"memory.bin\"; results: .space {}", 4 * calls.len());
    scratch.file("test.s", source);
    let dump = format!("dump out.bin memory {}", memory.len() + 4 * calls.len());
    scratch.script(&["test.s", "--entry", "test"], &["continue", &dump]).exits(0);
    std::fs::read(scratch.path("out.bin")).unwrap()
}

#[test]
fn the_runtime_divides_as_c_does() {
    let values = [1, 7, -7, 100, -1, i32::MAX, i32::MIN, 0x12345678];
    let (mut calls, mut expected) = (Vec::new(), Vec::new());
    for (x, y) in values.into_iter().flat_map(|x| values.map(|y| (x, y))) {
        let unsigned = [x as u32 / y as u32, x as u32 % y as u32].map(|result| result as i32);
        expected
            .extend([x.wrapping_div(y), x.wrapping_rem(y), unsigned[0], unsigned[1]].map(i32::to_le_bytes).concat());
        let names = ["__divsi3", "__supervisor_modsi3", "__udivsi3", "__umodsi3"];
        calls.extend(names.map(|name| (name, [x, y, 0].map(|value| value.to_string()))));
    }
    assert_eq!(call_runtime(&[], &calls), expected);
}

#[test]
fn the_runtime_moves_and_stores_bytes_at_any_alignment() {
    let before: Vec<u8> = (0..96).collect();
    let (mut calls, mut expected) = (Vec::new(), before.clone());
    let at = |offset: usize| format!("memory + {offset}");
    for (to, from, length) in [(0, 4, 8), (16, 12, 8), (25, 27, 5), (35, 33, 6), (40, 0, 0)] {
        expected.copy_within(from..from + length, to);
        calls.push(("memmove", [at(to), at(from), length.to_string()]));
    }
    expected[45..50].fill(0xee);
    calls.push(("memset", [at(45), "0x1ee".into(), "5".into()]));
    for (name, to, length) in [("__st8", 53, 1), ("__st16", 58, 2), ("__st32_align1", 63, 4), ("__st16f", 70, 2)] {
        expected[to..to + length].copy_from_slice(&0xa1b2c3d4u32.to_le_bytes()[..length]);
        calls.push((name, [at(to), "0xa1b2c3d4".into(), "0".into()]));
    }
    calls.extend([("memcmp", [at(80), at(85), "3".into()]), ("memcmp", [at(80), at(80), "9".into()])]);
    let after = call_runtime(&before, &calls);
    assert_eq!(after[..before.len()], expected);
    assert_eq!(after[after.len() - 8..], [-5i32, 0].map(i32::to_le_bytes).concat());
}
