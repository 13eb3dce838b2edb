use super::{START, first_image, words};
use crate::support::{Scratch, finish};
use ipudbg::asm::{self, LoadOptions};

const KERNEL: &str = "\
#include \"arch/gc_tile_defines.h\"
#include <poplar/StackSizeDefs.hpp>
#include \"names.h\"
#if defined(__IPU__) && __IPU_ARCH_VERSION__ == 21
DEF_STACK_USAGE 0 kernel
kernel:
    and $ptr, $ptr, CSR_W_WSR__CTXTID_M1__MASK  # it's a comment
    sync TEXCH_SYNCZONE_LOCAL
    .long ROWS * CTXT_WORKERS, 1 << CSR_W_FP_CLR__ZAACC__SHIFT, TMEM_REGION0_BASE_ADDR
#endif
";

#[test]
fn a_capital_s_file_gets_includes_defines_and_the_sdks_constants() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("include")).unwrap();
    scratch.file("include/names.h", "#define ptr m3\n");
    let options =
        LoadOptions { include: vec![scratch.path("include")], define: vec!["ROWS=7".into()], ..Default::default() };
    for text in [KERNEL.into(), format!("\u{feff}{}", KERNEL.replace('\n', "\r\n"))] {
        let source = scratch.file("kernel.S", text);
        let image = first_image(asm::load(&[source.clone().into()], &options));
        let found: Vec<_> = (0..5).map(|word| image.word(START + 4 * word).unwrap()).collect();
        assert_eq!(found, words("and $m3, $m3, 7; sync 2; .long 42, 8, 0x4c000"));
        let line = image.line_at(START + 4).unwrap();
        assert_eq!((line.file.to_str(), line.number), (Some(&*source), 8));
    }
}

#[test]
fn an_error_is_placed_in_the_file_as_it_was_written() {
    let scratch = Scratch::new();
    scratch.file("part.h", "\n\tadd   $m0,   $m1,   $q2\n");
    scratch.file("main.S", "/* one\n two */\n#include \"part.h\"\n");
    scratch.run(&["asm", "main.S", "-o", "out"]).exits(2).complains("part.h:2:22: unknown register $q2");
}

#[test]
fn the_preprocessors_own_complaints_are_passed_on() {
    let scratch = Scratch::new();
    scratch.file("a.S", "#ifndef ROWS\n#error ROWS is needed\n#endif\n#include \"absent.h\"\n");
    scratch.run(&["asm", "a.S", "-o", "out"]).exits(2).complains("a.S:2:2").complains("ROWS is needed");
    scratch.run(&["asm", "a.S", "-DROWS", "-o", "out"]).exits(2).complains("absent.h").complains("with -I");
}

#[test]
fn a_small_s_file_is_preprocessed_only_if_it_has_directives() {
    let scratch = Scratch::new();
    scratch.file("plain.s", "# if this is a comment\nnop\n");
    scratch.file("defines.s", "#define ptr m3\nzero $ptr\n");
    scratch.run(&["disasm", "defines.s"]).exits(0).prints("zero $m3");
    let without_cpp = |name| finish(scratch.ipudbg(&["disasm", name]).env("PATH", scratch.path("")), "");
    let mut piped = scratch.command("sh");
    piped.args(["-c", "cat defines.s | $0 disasm /dev/stdin", env!("CARGO_BIN_EXE_ipudbg")]);
    finish(&mut piped, "").exits(2).complains("expected a plain file");
    without_cpp("plain.s").exits(0).prints("nop");
    without_cpp("defines.s").exits(2).complains("install the C preprocessor");
}
