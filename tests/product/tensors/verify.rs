use crate::support::{Scratch, repository};

#[test]
fn breakpoints_and_data_among_the_code_are_no_difference() {
    let scratch = Scratch::new();
    scratch.file("a.s", "setzi $m0, count; st32 $m0, $m0, 0; done: nop; 1: bri 1b; count: .long 0");
    let outcome = scratch.script(&["a.s"], &["break done", "continue", "verify"]).exits(0);
    outcome.prints("the code on tile 0 matches the program").prints("data among the code has changed: 1 word");
}

#[test]
fn a_difference_shows_both_decodings_once_for_the_tiles_that_share_it() {
    let (scratch, source) = (Scratch::new(), repository("examples/workers.s"));
    let patch = ["focus 1", "set *add_sums = 0x19e00000", "focus 2", "set *add_sums = 0x19e00000"];
    let run = |option: &[&str], last| {
        scratch.script(&[&[&source, "--tiles", "0-3"], option].concat(), &[&patch[..], &[last]].concat())
    };
    let outcome = run(&[], "verify").exits(1).complains("2 words of code differ from the program, on tiles 1-2");
    let text = outcome.stdout + &outcome.stderr;
    assert!(text.contains("tiles 1-2: 0x4c060 in add_sums") && text.contains("tiles 0,3 matches"), "{text}");
    assert!(text.contains("zero $m0\n  memory   19e00000  nop"), "{text}");
    run(&[], "verify 0,3").exits(0);
    let answer = run(&["--json"], "verify").exits(1).json().pop().unwrap();
    assert_eq!((&answer["ok"], &answer["differences"][0]["found"]["word"]), (&false.into(), &0x19e00000.into()));
}

#[test]
fn a_card_that_runs_another_program_is_told_apart_and_left_running() {
    let scratch = Scratch::new();
    scratch.file("loaded.s", "1: add $m1, $m1, 1; bri 1b");
    scratch.file("other.s", "1: add $m1, $m1, 2; bri 1b");
    let card = scratch.card(&["loaded.s"]);
    let verify = |program: &[&str]| {
        scratch.script(
            &[program, &["--device", &card.address, "--tiles", "0"]].concat(),
            &["verify", "expect $tdi.CTXT_STS == 1"],
        )
    };
    verify(&["loaded.s"]).exits(0);
    verify(&["other.s"]).exits(1).complains("1 word of code differs");
    verify(&[]).exits(2).complains("there is no program for tile 0");
}
