//! The same GDB on ipudbg's simulator and on native gdbserver, with both ends on one core.

use crate::measure::{heading, median_of, row, shown};
use crate::support::{Scratch, Server, finish, repository};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

/// In commands, `ARG` is `tick`'s argument, `BUFFER` the buffer's address, and `TO_LOOP` the
/// commands that reach the loop's line.
struct Workload {
    name: &'static str,
    before: &'static [&'static str],
    timed: &'static str,
    /// True afterwards, if the work was done.
    check: &'static str,
}

/// The two servers take turns this often, so that a noisy moment hits both.
const PAIRS: usize = 11;
const AT_TICK: &[&str] = &["tbreak tick", "continue"];
const WORKLOADS: [Workload; 7] = [
    Workload { name: "`stepi 2000`", before: AT_TICK, timed: "stepi 2000", check: "counter > 100" },
    Workload {
        name: "1000 breakpoint hits under `ignore`",
        before: &["tbreak tick", "continue", "break tick", "ignore 2 999"],
        timed: "continue",
        check: "ARG == 1000",
    },
    Workload {
        name: "500 watchpoint hits under `ignore`",
        before: &["tbreak tick", "continue", "watch counter", "ignore 2 499"],
        timed: "continue",
        check: "counter == 500",
    },
    Workload {
        name: "a condition that is false 5000 times",
        before: &["tbreak tick", "continue", "break tick if ARG == 5001"],
        timed: "continue",
        check: "counter == 5001",
    },
    Workload {
        name: "`next` over a loop of 80,000 instructions",
        before: &["tbreak spin", "continue", "TO_LOOP"],
        timed: "next",
        check: "counter == 0",
    },
    Workload {
        name: "`dump` of 512 KiB",
        before: AT_TICK,
        timed: "dump binary memory data BUFFER BUFFER+524288",
        check: "counter == 0",
    },
    Workload {
        name: "`restore` of 512 KiB",
        before: AT_TICK,
        timed: "restore data binary BUFFER",
        check: "counter == 0",
    },
];

/// The time that the workload takes, and the processor time that GDB itself uses for it.
type Times = [Duration; 2];

fn measure(scratch: &Scratch, address: &str, file: &[&str], names: [&str; 3], workload: &Workload) -> Times {
    let attach = format!("target remote {address}");
    let timed = format!(
        "python import time; t, c = time.perf_counter(), time.process_time(); gdb.execute('{}'); \
         print('took', time.perf_counter() - t, time.process_time() - c)",
        workload.timed
    );
    let check = format!("printf \"done %d\\n\", {}", workload.check);
    let commands = [&["set sysroot /", &attach][file.len() ^ 1..], workload.before, &[&timed, &check, "kill"]].concat();
    let spelled = commands
        .iter()
        .map(|command| command.replace("ARG", names[0]).replace("BUFFER", names[1]).replace("TO_LOOP", names[2]));
    let outcome = finish(
        scratch
            .command("gdb")
            .args(["-nx", "-batch"])
            .args(file)
            .args(spelled.flat_map(|command| ["-ex".into(), command])),
        "",
    )
    .prints("done 1");
    let took = outcome
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("took "))
        .expect("GDB needs Python for this benchmark");
    <[&str; 2]>::from(took.split_once(' ').unwrap()).map(|seconds| Duration::from_secs_f64(seconds.parse().unwrap()))
}

fn on_gdbserver(scratch: &Scratch, workload: &Workload) -> Times {
    let mut gdbserver = scratch.command("gdbserver");
    let started =
        gdbserver.args(["--once", "127.0.0.1:0", "./native"]).stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = started.expect("the peer is gdbserver: install it");
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    let port = lines.find_map(|line| Some(line.strip_prefix("Listening on port ")?.to_string())).unwrap();
    let time = measure(scratch, &format!("127.0.0.1:{port}"), &["native"], ["i", "(char*)buffer", "echo"], workload);
    child.wait().unwrap();
    time
}

fn on_ipudbg(scratch: &Scratch, server: &Server, workload: &Workload) -> Times {
    measure(scratch, &server.address, &[], ["$m0", "0x60000", "next"], workload)
}

pub fn run() {
    let everywhere = sched_getaffinity(None).unwrap();
    let mut one_core = CpuSet::new();
    one_core.set((0..CpuSet::MAX_CPU).rfind(|&core| everywhere.is_set(core)).unwrap());
    sched_setaffinity(None, &one_core).unwrap();
    let scratch = Scratch::new();
    finish(
        scratch.command("cc").args(["-g", "-O0", "-no-pie", "-o", "native", &repository("benches/speed/native.c")]),
        "",
    )
    .exits(0);
    let server = scratch.serve(&[&repository("benches/speed/workload.s")]);
    heading(&["workload", "gdbserver", "ipudbg", "speed-up", "of ipudbg's, in GDB itself"]);
    for workload in &WORKLOADS {
        let (peer, ours): (Vec<_>, Vec<_>) =
            (0..PAIRS).map(|_| (on_gdbserver(&scratch, workload), on_ipudbg(&scratch, &server, workload))).unzip();
        let median = |runs: &[Times], part: usize| median_of(runs.iter().map(|times| times[part]).collect());
        let (peer, ours, in_gdb) = (median(&peer, 0), median(&ours, 0), median(&ours, 1));
        row(&[
            &workload.name,
            &shown(peer),
            &shown(ours),
            &format!("{:.2}x", peer.div_duration_f64(ours)),
            &shown(in_gdb),
        ]);
    }
    sched_setaffinity(None, &everywhere).unwrap();
}
