//! The server outlives its clients' mistakes.

use super::remote::{Remote, frame};
use super::*;
use crate::safety::random;
use crate::support::Server;
use proptest::prelude::*;

fn spinning() -> (Scratch, Server) {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file("test.s", "_start: nop\nbri _start\n")]);
    (scratch, server)
}

#[test]
fn a_bad_checksum_is_refused_and_a_nack_gets_a_resend() {
    let (_scratch, server) = spinning();
    let mut remote = Remote::connect(&server);
    remote.write(b"$M60000,1:ff#00");
    assert_eq!(remote.byte(), Some(b'-'));
    assert_eq!(remote.ask("m60000,1"), "00");
    remote.write(b"-");
    assert_eq!(remote.packet(), "00");
}

#[test]
fn a_ctrl_c_between_a_stop_and_gdbs_own_resume_is_kept_for_a_moment() {
    let (_scratch, server) = spinning();
    let mut remote = Remote::connect(&server);
    assert!(remote.ask("vCont;s:1").starts_with("T05"));
    remote.write(b"\x03");
    assert!(remote.ask("vCont;s:1").starts_with("T02"));
    remote.write(b"\x03");
    assert!(remote.ask("vCont;s:1").starts_with("T05"));
    remote.write(b"\x03");
    remote.ask("qC");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert!(remote.ask("vCont;s:1").starts_with("T05"));
}

#[test]
fn gdb_is_refused_where_nothing_may_be_written() {
    Scratch::new().run(&["serve", "--device", "card", "--observe"]).exits(2).complains("cannot attach with --observe");
}

#[test]
fn a_plain_continue_runs_every_thread() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&crate::support::repository("examples/workers.s")]);
    assert_eq!(Remote::connect(&server).ask("c"), "W00");
}

#[test]
fn a_gdb_without_xml_that_has_a_file_of_its_own_is_warned() {
    let (_scratch, server) = spinning();
    let mut remote = Remote::connect(&server);
    for packet in ["qSupported:swbreak+", "qSymbol::", "vCont;s:1"] {
        remote.ask(packet);
    }
    assert!(String::from_utf8_lossy(&remote.console).contains("file target:/ipudbg/program.elf"));
}

#[test]
fn broken_and_oversized_packets_get_an_error_and_write_nothing() {
    let (_scratch, server) = spinning();
    let mut remote = Remote::connect(&server);
    let oversized = format!("M60000,40000:{}", "ff".repeat(0x40000));
    let mistakes = [
        &oversized,
        "m60000,ffffffff",
        "m0,100000000",
        "M60000,4:ffff",
        "X60000,1:abc",
        "Me7ffe,4:ffffffff",
        "P0=01",
        "Z0,zz,1",
        "Z0,100,1",
        "vCont;t",
        "G00",
    ];
    for mistake in mistakes {
        assert!(remote.ask(mistake).starts_with('E'), "{mistake:.40}");
        assert_eq!(
            [remote.ask("m60000,4"), remote.ask("me7ffc,4"), remote.ask("p0")],
            ["00000000"; 3],
            "{mistake:.40}"
        );
    }
}

#[test]
fn ctrl_c_twice_or_while_stopped_gives_one_stop() {
    let (_scratch, server) = spinning();
    let mut remote = Remote::connect(&server);
    remote.write(&[3]);
    assert!(remote.ask("vCont;s:1").starts_with("T05"));
    remote.write(&[frame(b"vCont;c"), vec![3, 3]].concat());
    assert!(remote.reply().starts_with("T02"));
    assert_eq!(remote.ask("m60000,1"), "00");
    assert!(remote.ask("vCont;s:1").starts_with("T05"));
}

#[test]
fn connections_inherit_nothing_and_a_second_client_is_refused() {
    let (_scratch, server) = spinning();
    for _ in 0..20 {
        let mut remote = Remote::connect(&server);
        remote.write(&frame(b"QStartNoAckMode"));
        assert_eq!((remote.byte(), remote.packet()), (Some(b'+'), "OK".into()));
        assert!(!remote.monitor("info breakpoints").contains("_start"));
        assert_eq!(remote.ask("Z2,60000,4"), "OK");
        assert!(remote.monitor("break _start").contains("breakpoint 1"));
        assert_eq!(Remote::connect(&server).byte(), None);
    }
}

#[test]
fn nothing_sent_to_the_port_reaches_the_hosts_files() {
    let (scratch, server) = spinning();
    let (mut remote, secret) = (Remote::connect(&server), scratch.file("secret", "print 7"));
    for (path, flags) in [(secret.as_str(), 0), ("/ipudbg/../test.s", 0), ("new", 0x201), ("/ipudbg/program.elf", 2)] {
        assert!(remote.ask(&format!("vFile:open:{},{flags:x},1b6", hex::encode(path))).starts_with("F-1"), "{path}");
    }
    assert_eq!(remote.ask(&format!("vFile:unlink:{}", hex::encode(&secret))), "");
    for command in
        ["dump new 0x60000 4", "restore secret 0x60000", "core new", "source secret", "repeat 1 dump new 0x60000 4"]
    {
        assert!(remote.monitor(command).contains("error"), "{command}");
    }
    assert!(!scratch.path("new").exists());
    assert_eq!(remote.ask("m60000,1"), "00");
}

#[test]
fn random_packets_never_bring_the_server_down() {
    let (_scratch, server) = spinning();
    let packet = "(g|G|m|M|X|p|P|Z[0-4]|z[0-4]|Hg|Hc|T|bs|bc|qRcmd,|qXfer:[a-z-]{7,9}:read::|qThreadExtraInfo,|vFile:(open|pread|close):|vCont;[sr]|q)[0-9a-f,:;=X-]{0,24}";
    proptest!(random::config(40), |(packets in prop::collection::vec(packet, 30))| {
        let mut remote = Remote::connect(&server);
        for packet in packets {
            remote.write(&[frame(packet.as_bytes()), vec![3]].concat());
            remote.reply();
        }
        prop_assert!(remote.ask("?").starts_with("T05"));
    });
}

fn request() -> impl Strategy<Value = String> {
    let address = || (0..100u32).prop_map(|word| 0x4c010 + 4 * word);
    prop_oneof![
        3 => address().prop_map(|address| format!("Z0,{address:x},1")),
        1 => address().prop_map(|address| format!("Z1,{address:x},1")),
        4 => Just("vCont;c".into()),
        3 => (1..15u32).prop_map(|tid| format!("vCont;s:{tid:x}")),
        2 => (1..15u32, address()).prop_map(|(tid, start)| format!("vCont;r{start:x},{:x}:{tid:x};c", start + 80)),
        2 => (1..15u32).prop_map(|tid| format!("Hg{tid:x}")),
        2 => prop::sample::select(&["g", "p110", "m4c011,21", "qXfer:threads:read::0,fff"][..]).prop_map(String::from),
        2 => prop::sample::select(&["stacks", "why", "regs", "next", "watch own", "delete"][..]).prop_map(|command| format!("qRcmd,{}", hex::encode(command))),
    ]
}

proptest! {
    #![proptest_config(random::config(12))]

    #[test]
    fn random_debugging_through_the_protocol_changes_no_result(source in random::source(), requests in prop::collection::vec(request(), 10..50), unkind in any::<bool>()) {
        let end = |requests: &[String]| {
            let scratch = Scratch::new();
            let program = scratch.file("test.s", &source);
            let card = scratch.card(&[&[&program, "--tiles", "0-1", "--stopped"][..], if unkind { &["--quirk", "all"] } else { &[] }].concat());
            let target = [program.as_str(), "--device", &card.address, "--tiles", "0-1"];
            let server = scratch.serve(&target);
            let mut remote = Remote::connect(&server);
            if !requests.iter().any(|request| remote.ask(request).starts_with('W')) {
                assert_eq!(remote.ask("D"), "OK");
            }
            drop(server);
            scratch.script(&target, &[]).exits(0);
            let commands = ["x/112x own", "regs", "focus 1", "x/112x own", "regs", "verify"];
            scratch.script(&target, &commands).exits(0).stdout
        };
        prop_assert_eq!(end(&requests), end(&[]));
    }
}
