//! GDB on many tiles.

use super::remote::Remote;
use super::*;

#[test]
fn eight_tiles_are_in_view_and_a_hit_brings_another() {
    let source = format!("_start: get $m0, $TILE_ID\ncmpeq $m1, $m0, 63\nbrz $m1, 1f\nlast: nop\n1: sync 3\n{EXIT}");
    let commands = [
        "print $_inferior_thread_count",
        "break last",
        "continue",
        "print $_inferior_thread_count",
        "monitor view all",
        "thread find tile 700 worker 3",
        "monitor print $tile",
        "continue",
    ];
    let outcome =
        debug_source(&source, &["--tiles", "all"], &commands).prints("\"tile 1471 supervisor\" hit Breakpoint 1");
    assert_eq!(
        values(&outcome.prints("has target name 'tile 700 worker 3'").complains("= 1471").prints(EXITED)),
        ["56", "63"]
    );
}

#[test]
fn hits_on_every_tile_are_each_reported_once_or_dropped_with_the_breakpoint() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file("test.s", format!("_start: nop\nnop\nnop\n{EXIT}")), "--tiles", "all"]);
    let mut remote = Remote::connect(&server);
    assert_eq!(remote.ask("Z0,4c014,1"), "OK");
    let threads: std::collections::BTreeSet<_> =
        (0..1400).map(|_| remote.ask("vCont;c").split(';').next().unwrap().to_string()).collect();
    assert_eq!(threads.len(), 1400);
    assert_eq!((remote.ask("z0,4c014,1"), remote.ask("vCont;c")), ("OK".into(), "W00".into()));
}

#[test]
fn each_tile_shows_its_own_memory() {
    let source = format!(
        "_start: get $m0, $TILE_ID\nsetzi $m1, id\nst32 $m0, $m1, $m15, 0\nsync 3\ndone: nop\n{EXIT}.data\nid: .long 99\n"
    );
    let outcome = debug_source(
        &source,
        &["--tiles", "0-2"],
        &["break done", "continue", "thread 15", "print id", "thread 8", "print id"],
    );
    assert_eq!(values(&outcome), ["64", "2"]);
}

#[test]
fn a_slow_monitor_command_keeps_the_connection_alive_and_yields_to_ctrl_c() {
    let scratch = Scratch::new();
    let server = scratch.serve(&[&scratch.file("test.s", "_start: bri _start\n")]);
    let mut remote = Remote::connect(&server);
    remote.write(&remote::frame(format!("qRcmd,{}", hex::encode("continue")).as_bytes()));
    assert_eq!([remote.packet(), remote.packet()], ["O", "O"]);
    remote.write(&[3]);
    assert_eq!(remote.reply(), "OK");
    assert!(String::from_utf8_lossy(&remote.console).contains("halted"));
}

#[test]
fn a_long_search_of_history_yields_to_ctrl_c_in_either_direction() {
    let scratch = Scratch::new();
    let source = "_start: setzi $m0, 1000000\nagain: brnzdec $m0, again\ndone: bri done\n";
    let server = scratch.serve(&[&scratch.file("test.s", source)]);
    let mut remote = Remote::connect(&server);
    for command in ["record", "until done", "break again if $m0 < 0 && $m0 > 0"] {
        remote.monitor(command);
    }
    let interrupt = |remote: &mut Remote, resume: &str, is_early: bool| {
        remote.write(&[remote::frame(resume.as_bytes()), if is_early { vec![3] } else { vec![] }].concat());
        assert_eq!(remote.packet(), "O");
        if !is_early {
            remote.write(&[3]);
        }
        assert!(remote.reply().starts_with("T02"));
        let left = remote.monitor("print $m0 > 0 && $m0 < 1000000");
        assert!(left.ends_with("= 1\n"), "{resume}: {left}");
    };
    interrupt(&mut remote, "bc", false);
    interrupt(&mut remote, "bc", true);
    for command in ["disable", "reverse-continue", "enable"] {
        remote.monitor(command);
    }
    interrupt(&mut remote, "c", false);
}
