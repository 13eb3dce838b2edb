use super::client::*;

const EERR: u32 = 1 << 30;
const SOURCE: u32 = 0x60000;
const INBOX: u32 = 0x70000;

/// Tile 0 sends four words to tile 1, which is physical tile 2.
fn pair(sender: &str, receiver: &str) -> String {
    format!(
        "setzi $m1, 4; put 0xa6, $m1; get $m0, 3; setzi $m2, sender; setzi $m3, receiver; movnz $m2, $m0, $m3
         barrier: sync 3
         lead: call $m10, row
         after: nop
         end: trap 0
         row: br $m2
         sender: delay 599\nsending: {sender}; br $m10
         receiver: {receiver}; br $m10
         .data\n.org {SOURCE}\n.long 11, 22, 33, 44"
    )
}

fn send(source: u32, control: u32) -> String {
    format!("send 3, {source} / 4, {control}")
}

fn listen(late: i64, inbox: u32) -> String {
    let [from, to] = [0, 1].map(|tile| ipudbg::arch::Tile::new(tile).unwrap().physical());
    let opens = 600 + ipudbg::exchange::Route::between(from, to).flight + late;
    format!("delayxpic {opens} - 1, 0, 0; delayxpic 3, 0, 0x640; delaypic 40, 0, {inbox} / 4; delay 20")
}

fn right() -> String {
    pair(&send(SOURCE, 3), &listen(0, INBOX))
}

#[test]
fn words_land_only_if_the_receiver_listens_as_they_pass() {
    for (late, words) in [(0, [11, 22, 33, 44]), (1, [22, 33, 44, 0]), (-2, [11, 22, 0, 0]), (9, [0; 4])] {
        let mut chip = Chip::after_on(&pair(&send(SOURCE, 3), &listen(late, INBOX)), "0-1", "");
        chip.on(1).assert_stop(S, STOPPED, "PBRK0", "end");
        assert_eq!(chip.words(S, INBOX, 4), words);
        assert_eq!(chip.read(INCOMING_DCOUNT) as usize, words.iter().filter(|&&word| word == 0).count());
    }
}

#[test]
fn a_bad_source_faults_the_send_and_a_bad_pointer_flags_the_receiver() {
    for (source, exception) in [(0x1000, "INVALID_ADDR"), (0x4c400, "CONFLICT")] {
        Chip::after_on(&pair(&send(source, 3), &listen(0, INBOX)), "0-1", "")
            .assert_stop(S, FAULTED, exception, "sending");
    }
    for (inbox, error) in [(0x1000, 3), (0x4c400, 2)] {
        let mut chip = Chip::after_on(&pair(&send(SOURCE, 3), &listen(0, inbox)), "0-1", "");
        assert_eq!((chip.on(1).read(CTXT_STS), chip.exception(S)), (EERR | error << 27 | FAULTED, "EXERR"));
    }
}

#[test]
fn what_is_not_modelled_stops_both_ends_with_its_name() {
    let mut chip = Chip::after_on(&pair(&send(SOURCE, 7), &listen(0, INBOX)), "0-1", "");
    chip.assert_stop(S, FAULTED, "INVALID_INSTR", "sending");
    assert_eq!([chip.unmodelled(S), chip.on(1).unmodelled(S)], ["not simulated: 64-bit exchange"; 2]);
    for source in ["sync 3; delayxpic 0, 0, 0x600", "sync 7; send 0, 0x18000, 1", "setzi $m0, 1; put 0xa6, $m0; sync 0"]
    {
        assert!(Chip::after(source).unmodelled(S).starts_with("not simulated: host exchange"), "{source}");
    }
    assert!(Chip::after("send 0, 0x18000, 1").unmodelled(S).contains("outside a row"));
}

/// Polls until the receiver is in its row, and then asks it to halt.
fn halt_in_flight(modes: u32) -> Chip {
    let mut chip = Chip::stopped(&right(), "0-1", "");
    (0..2).for_each(|tile| chip.on(tile).resume(1));
    while chip.on(1).read(EXCHANGE_CTL) == 0 {
        chip.on(0).read(CTXT_STS);
        chip.on(1).read(CTXT_STS);
    }
    assert_eq!((chip.read(EXCHANGE_CTL), chip.state(S), chip.try_inject(S, 0x19e0_0000)), (0b10001, ACTIVE, CNQ));
    chip.write(DBG_RBRK, modes | 1);
    chip.run();
    chip
}

#[test]
fn a_halt_waits_for_the_row_when_atov_is_clear() {
    let mut chip = halt_in_flight(0);
    chip.assert_stop(S, STOPPED, "RBRK", "after");
    assert_eq!((chip.words(S, INBOX, 4), chip.read(EXCHANGE_CTL)), (vec![11, 22, 33, 44], 0));
}

#[test]
fn a_careless_halt_wrecks_the_exchange() {
    let mut chip = halt_in_flight(ATOV);
    assert_eq!((chip.read(CTXT_STS), chip.pc(S)), (EERR | STOPPED, chip.at("receiver") + 4));
    chip.resume(1);
    chip.run();
    assert_eq!((chip.pc(S), chip.words(S, INBOX, 4)), (chip.at("end"), vec![0; 4]));
}

#[test]
fn a_careless_breakpoint_wrecks_the_exchange() {
    for place in ["lead", "sending"] {
        let mut chip = Chip::stopped(&right(), "0-1", "");
        let original = chip.words(S, chip.at(place), 1)[0];
        chip.store(S, chip.at(place), 0x4180_1000);
        (0..2).for_each(|tile| chip.on(tile).resume(1));
        chip.run();
        let address = chip.at(place);
        chip.on(0).store(S, address, original);
        chip.resume(1);
        chip.run();
        assert_eq!((chip.read(CTXT_STS), chip.pc(S)), (EERR | STOPPED, chip.at("end")));
        assert_eq!(chip.on(1).words(S, INBOX, 4), [0; 4]);
    }
}

#[test]
fn a_trap_directly_after_a_row_stops_unless_exchange_masks_it() {
    for (quirks, place) in [("", "after"), ("exchange-masks-traps", "end")] {
        Chip::after_on(&right().replace("after: nop", "after: trap 0"), "0-1", quirks)
            .assert_stop(S, STOPPED, "PBRK0", place);
    }
}

#[test]
fn a_breakpoint_planted_on_a_sync_that_is_waiting_does_no_harm() {
    let mut chip = Chip::stopped(&right(), "0-1", "");
    chip.resume(1);
    chip.run();
    chip.store(S, chip.at("barrier"), 0x4180_1000);
    chip.on(1).resume(1);
    chip.run();
    assert_eq!(chip.words(S, INBOX, 4), [11, 22, 33, 44]);
}
