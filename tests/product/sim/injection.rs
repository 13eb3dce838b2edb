use super::client::*;
use ipudbg::window::{Access, Window};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const NOP: u32 = 0x19e0_0000;
const LOAD_FROM_ZERO: u32 = 0x01f0_f000;

#[test]
fn only_a_quiescent_context_takes_injection() {
    let source = "setzi $m0, spin; run $m0, $m15, 0; sync 2\nspin: bri spin";
    for (quirks, waiting) in [("", 0), ("deaf-while-waiting", CNQ)] {
        let mut chip = Chip::stopped(source, "0", quirks);
        chip.resume(1);
        assert_eq!(chip.try_inject(S, NOP), CNQ);
        while chip.state(S) != WAITING {}
        assert_eq!([S, worker(0), worker(1), 7].map(|context| chip.try_inject(context, NOP)), [waiting, CNQ, 0, CNQ]);
    }
}

#[test]
fn what_may_not_be_injected_is_refused_and_the_flags_are_sticky() {
    let mut chip = Chip::after("here: trap 0");
    for word in [0, 0x4180_1000, 0x4180_0003, 0x43a0_0000, NOP | 1 << 31, 0x1ad0_0000, 0x1500_0000] {
        assert_eq!(chip.try_inject(S, word), INV, "{word:#x}");
    }
    chip.write(DBG_IEXEC, NOP);
    assert_eq!(chip.read(TDI_STS), INV);
    chip.write(TDI_CLR, INV);
    assert_eq!(chip.read(TDI_STS), 0);
    chip.assert_stop(S, STOPPED, "PBRK0", "here");
}

#[test]
fn only_an_injected_branch_sets_the_pc_unless_it_is_ignored() {
    for (quirks, place) in [("", "there"), ("bri-ignored", "here")] {
        let mut chip = Chip::after_on("here: trap 0\nthere: nop", "0", quirks);
        chip.set_csr(S, 0, chip.at("there"));
        assert_eq!(chip.pc(S), chip.at("here"));
        chip.inject(S, 0x4080_0000 + (chip.at("there") >> 2));
        chip.assert_stop(S, STOPPED, "PBRK0", place);
    }
}

#[test]
fn a_faulting_injection_spares_the_exception_unless_it_clobbers() {
    for (quirks, state, exception) in [("", STOPPED, "PBRK0"), ("faulting-injection-clobbers", FAULTED, "INVALID_ADDR")]
    {
        let mut chip = Chip::after_on("here: trap 0", "0", quirks);
        assert_eq!(chip.try_inject(S, LOAD_FROM_ZERO), DBLE);
        chip.assert_stop(S, state, exception, "here");
    }
}

#[test]
fn slow_injection_loses_only_what_is_not_polled() {
    let increment = word_of("add $m5, $m5, 1");
    let mut chip = Chip::after_on("trap 0", "0", "slow-injection");
    (0..20).for_each(|_| chip.inject(S, increment));
    assert_eq!(chip.m(S, 5), 20);
    (0..20).for_each(|_| chip.write(DBG_IEXEC, increment));
    assert_eq!(chip.read(TDI_STS) & BUSY, BUSY);
    chip.run();
    assert!((21..40).contains(&chip.m(S, 5)));
}

/// A register of the window and, for a write, its value.
fn any_access() -> impl Strategy<Value = (u32, Option<u32>)> {
    let instruction = (prop::sample::select(ipudbg::isa::ROWS), any::<u32>(), any::<u32>())
        .prop_map(|(row, bits, sparse)| row.pattern | (bits & sparse & !row.mask & !(1 << 31)));
    let address = (0x4c000u32..0x4c100).prop_map(|address| address & !3);
    prop_oneof![
        8 => instruction.prop_map(|word| (DBG_IEXEC, Some(word))),
        3 => (0..4u32).prop_map(|register| (DBG_IEXEC, Some(put(0x70, register)))),
        3 => (0..4u32).prop_map(|register| (DBG_IEXEC, Some(get(register, 0x70)))),
        3 => address.prop_map(|value| (DBG_DATA, Some(value))),
        4 => prop::sample::select(&[DBG_DATA, TDI_STS, CTXT_STS][..]).prop_map(|register| (register, None)),
        2 => (0..13u32, prop::option::of(any::<u32>())),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_batch_of_any_accesses_does_what_they_do_one_by_one(
        accesses in prop::collection::vec(any_access(), 300),
        quirks in prop::sample::select(&["", "", "faulting-injection-clobbers", "all"][..]),
    ) {
        let source = "setzi $m0, body; run $m0, $m15, 0; trap 0\nbody: trap 0";
        let [mut batched, mut single] = [(); 2].map(|()| Chip::after_on(source, "0", quirks));
        let access = |&(register, value): &(u32, Option<u32>)| {
            value.map_or(Access::Read(single.port(register)), |value| Access::Write(single.port(register), value))
        };
        let accesses: Vec<_> = accesses.iter().map(access).collect();
        let (mut together, mut apart) = (Vec::new(), Vec::new());
        batched.window.transact(&accesses, &mut together).unwrap();
        accesses.chunks(1).for_each(|access| single.window.transact(access, &mut apart).unwrap());
        prop_assert_eq!(together, apart);
    }

    #[test]
    fn no_program_makes_the_simulator_panic(
        words in prop::collection::vec((prop::sample::select(ipudbg::isa::ROWS), any::<u32>()), 200),
        values in prop::collection::vec(prop_oneof![any::<u32>(), 0x4c000u32..0x4c400, Just(u32::MAX), Just(0xe7ff8)], 12),
    ) {
        let words: Vec<_> = words.iter().map(|(row, bits)| (row.pattern | bits & !row.mask).to_string()).collect();
        let mut chip = Chip::after(&format!("setzi $m0, body; run $m0, $m15, 0; trap 0\nbody: trap 0\n.long {}", words.join(",")));
        for context in [S, worker(0)] {
            (0..).zip(&values).for_each(|(number, &value)| chip.set_m(context, number, value));
        }
        chip.write(DBG_RBRK, 0x7f);
        for offset in 1..=words.len() as u32 {
            for context in [S, worker(0)] {
                chip.try_inject(context, 0x4080_0000 + (chip.at("body") >> 2) + offset);
            }
            chip.write(DBG_ECLR, 3);
            prop_assert_ne!(chip.read(CTXT_STS), u32::MAX);
        }
    }
}
