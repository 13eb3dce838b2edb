//! The commands that look at all 1472 tiles, on the built-in simulator and over a virtual card's socket.

#[path = "../../tests/product/image/writer.rs"]
mod writer;

use crate::measure::{heading, median, row, shown, time};
use crate::support::{Scratch, repository};
use ipudbg::window::{self, Counted};
use ipudbg::{Interpreter, Program, Session, Target, Tile, TileSet};
use std::sync::Arc;
use writer::{Package, Segment};

/// All 8832 workers poll a word, one call deep.
const ALL_SPIN: &str = "
_start: setzi $m0, kernel; runall $m0, $mzero, 0; sync 2
kernel: call $lr, wait_for_input; exitz $mzero
wait_for_input: setzi $m0, 0x60000; ld32 $m0, $m0, $mzero, 0; brz $m0, wait_for_input; br $lr";

/// The timed command, and one that undoes it.
const COMMANDS: [(&str, Option<&str>); 5] = [
    ("status", None),
    ("stacks", None),
    ("why", None),
    ("print $tile + $pc on all", Some("resume")),
    ("break _start", Some("delete")),
];

fn ask(session: &mut Session, line: &str) -> ipudbg::Report {
    Interpreter::new().execute(session, line, &mut ()).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn measure(session: &mut Session, (line, undo): (&str, Option<&str>)) -> String {
    shown(median(|| {
        let taken = time(|| ask(session, line).to_string());
        undo.into_iter().for_each(|undo| _ = ask(session, undo));
        taken
    }))
}

fn hung_simulator(program: impl Into<Arc<Program>>) -> Session {
    let mut session = Target::simulator(program).tiles(TileSet::all()).open().unwrap();
    ["resume", "sleep 0.001"].into_iter().for_each(|line| _ = ask(&mut session, line));
    session
}

pub fn run() {
    commands();
    attaching();
    packages();
}

fn commands() {
    let (scratch, source) = (Scratch::new(), repository("examples/hang.s"));
    let program = Arc::new(ipudbg::load(&source).unwrap());
    let mut one_spins = hung_simulator(program.clone());
    let mut all_spin = hung_simulator(ipudbg::asm::load_source("spin.s", ALL_SPIN).unwrap());
    let card = scratch.card(&[&source, "--tiles", "all"]);
    let (window, counter) = Counted::new(window::open(card.address.as_ref()).unwrap());
    let mut remote = Target::window(window).program(program).open().unwrap();
    for session in [&mut one_spins, &mut all_spin, &mut remote] {
        assert_eq!(ask(session, "why").json()["suspects"][0]["function"], "wait_for_input");
    }

    heading(&[
        "1472 tiles",
        "one worker spins",
        "8832 spin",
        "one spins, over the socket",
        "round trips",
        "reads",
        "writes",
    ]);
    for command in COMMANDS.into_iter().chain([("profile 1", None)]) {
        let times = [&mut one_spins, &mut all_spin, &mut remote].map(|session| measure(session, command));
        counter.take();
        ask(&mut remote, command.0);
        let counts = counter.take();
        command.1.into_iter().for_each(|undo| _ = ask(&mut remote, undo));
        row(&[
            &format!("`{}`", command.0),
            &times[0],
            &times[1],
            &times[2],
            &counts.round_trips,
            &counts.reads,
            &counts.writes,
        ]);
    }
}

/// GDB times its own `target remote`, which includes fetching and reading the program.
fn attaching() {
    let (scratch, source) = (Scratch::new(), repository("examples/hang.s"));
    let card = scratch.card(&[&source, "--tiles", "all"]);
    heading(&["GDB's attach to 1472 tiles", "time"]);
    for (name, target) in [("built-in simulator", ["--tiles", "all"]), ("over the socket", ["--device", &card.address])]
    {
        let server = scratch.serve(&[&source, target[0], target[1]]);
        let attach = format!(
            "python t = time.time(); gdb.execute('target remote {}'); print('took', time.time() - t)",
            server.address
        );
        let taken = median(|| {
            let mut gdb = scratch.command("gdb");
            let outcome =
                crate::support::finish(gdb.args(["-nx", "-batch", "-ex", "python import time", "-ex", &attach]), "")
                    .prints("took ");
            let seconds = outcome.stdout.split("took ").nth(1).and_then(|rest| rest.lines().next()?.parse().ok());
            std::time::Duration::from_secs_f64(seconds.unwrap())
        });
        row(&[&name, &shown(taken)]);
    }
}

/// As in a real package, all tiles share a runtime, and each has a schedule and data of its own.
fn large_package() -> Vec<u8> {
    const KERNELS: u32 = 128;
    const STEPS: u32 = 250;
    const DATA_BYTES: u32 = 32 << 10;
    const SCHEDULE: u32 = 0x60000;
    let body =
        "add $sp, $sp, -8; st32 $lr, $sp, $mzero, 0; .rept 26; add $m0, $m0, $m2; .endr; ld32 $lr, $sp, $mzero, 0";
    let kernels: String =
        (0..KERNELS).map(|kernel| format!("k{kernel}: {body}; add $sp, $sp, 8; sync 7; br $lr\n")).collect();
    let source = format!("_start: setzi $sp, 0x70000; bri {SCHEDULE}\n{kernels}");
    let runtime = ipudbg::asm::load_source("runtime.s", &source).unwrap().image(Tile::default()).clone();
    let mut package = Package::of(&runtime, Tile::all().count());
    let word =
        |text: String| ipudbg::asm::instruction(&text, &|name| runtime.address_of(name).map(|found| found.0)).unwrap();
    let calls: Vec<u32> = (0..KERNELS).map(|kernel| word(format!("call $lr, k{kernel}"))).collect();
    for (physical, _, segments) in &mut package.tiles {
        let argument = word(format!("setzi $m2, {physical}"));
        let schedule =
            (0..STEPS).flat_map(|step| [argument, argument, argument, calls[((*physical + step) % KERNELS) as usize]]);
        let bytes = writer::little_endian(&schedule.collect::<Vec<_>>());
        package.regions.push((*physical, SCHEDULE, bytes.len() as u32, "generated tile program"));
        segments.push(Segment { address: SCHEDULE, size: bytes.len() as u32, bytes, executable: true });
        let bytes = writer::little_endian(&vec![*physical; DATA_BYTES as usize / 4]);
        segments.push(Segment { address: 0x80000, size: DATA_BYTES, bytes, executable: false });
    }
    package.bytes()
}

fn packages() {
    let (scratch, bytes) = (Scratch::new(), large_package());
    let path = scratch.file("large.ipuexe", &bytes);
    heading(&[
        &format!("a package of {} MB: 5,000 instructions on each of 1472 different tiles", bytes.len() / 1_000_000),
        "time",
    ]);
    row(&[&"open", &shown(median(|| time(|| ipudbg::load(&path).unwrap())))]);
    for command in ["stacks", "why", "break k7"] {
        let taken = median(|| {
            let mut session = Target::simulator(ipudbg::load(&path).unwrap()).open().unwrap();
            ask(&mut session, "resume");
            time(|| ask(&mut session, command))
        });
        row(&[&format!("the first `{command}`, with the analysis of all code"), &shown(taken)]);
    }
}
