//! The simulator: running, exchanging, starting, recording and saving.

use crate::measure::{heading, median, row, shown, time};
use crate::support::{Scratch, repository};
use ipudbg::Target;
use ipudbg::arch::{Address, Tile, TileSet, mux};
use ipudbg::exchange::Route;
use ipudbg::inspect::core::{Coverage, save};
use ipudbg::isa::rows;
use ipudbg::session::{BreakpointSpec, Event, Location, Others, Reason, Session};
use ipudbg::sim::Quirks;
use std::ops::ControlFlow;
use std::time::Duration;

const END: &str = "setzi $m0, 0; setzi $m1, 0; trap 3";

/// A loop that each of six workers runs, and how many instructions one pass holds. A bundle holds two.
struct Kernel {
    name: &'static str,
    setup: &'static str,
    body: &'static str,
    instructions: u32,
}

const MEMORY: Kernel = Kernel {
    name: "loads and stores",
    setup: "",
    body: "ld32 $m0, $m13, $m15, 0; add $m0, $m0, 3; xor $m1, $m1, $m0; st32 $m0, $m13, $m15, 0",
    instructions: 5,
};

const KERNELS: [Kernel; 5] = [
    Kernel {
        name: "integers",
        setup: "",
        body: "add $m0, $m0, 3; xor $m1, $m1, $m0; shl $m2, $m1, 1",
        instructions: 4,
    },
    MEMORY,
    Kernel {
        name: "loads and stores, workers out of step",
        setup: "get $m7, $WSR; and $m7, $m7, 7\n2: brnzdec $m7, 2b",
        ..MEMORY
    },
    Kernel {
        name: "f32 bundles in a `rpt`",
        setup: "",
        body: ".align 8\nnop; rpt 100, 1
               { ld64 $a0:1, $m13, $m15, 0; f32v2mul $a2:3, $a0:1, $a0:1 }
               { st64 $a4:5, $m13, $m15, 1; f32v2add $a4:5, $a4:5, $a2:3 }",
        instructions: 403,
    },
    Kernel {
        name: "f16 bundles in a `rpt`",
        setup: "",
        body: ".align 8\nnop; rpt 100, 0\n{ ld64 $a0:1, $m13, $m15, 0; f16v4add $a2:3, $a2:3, $a0:1 }",
        instructions: 203,
    },
];

fn open(source: &str, tiles: &TileSet) -> Session {
    Target::simulator(ipudbg::asm::load_source("bench.s", source).unwrap()).tiles(tiles.clone()).open().unwrap()
}

fn finish(session: &mut Session) -> Duration {
    time(|| {
        session.resume(Others::All).unwrap();
        assert_eq!(session.wait(None).unwrap(), Event::Exited(0));
    })
}

impl Kernel {
    /// A program in which physical tile 0, or with `everywhere` each tile, runs about so many instructions.
    fn source(&self, instructions: u32, everywhere: bool) -> String {
        format!(
            "_start: get $m0, $TILE_ID; {} setzi $m0, body; setzi $m1, 0x60000
             launch: runall $m0, $m1, 16\nidle: sync 3; {END}\nunreached: nop
             body: ldconst $m5, {}; {}\n1: {}\nbrnzdec $m5, 1b; exitz $m15",
            if everywhere { "" } else { "brnz $m0, idle;" },
            instructions / 6 / self.instructions - 1,
            self.setup,
            self.body
        )
    }
}

fn rate(instructions: f64, time: Duration) -> String {
    format!("{:.0}", instructions / time.as_secs_f64() / 1e6)
}

fn break_at(session: &mut Session, symbol: &str) {
    session.add_breakpoint(BreakpointSpec::at(Location::Symbol(symbol.into()))).unwrap();
}

fn record(session: &mut Session) {
    session.record(Some(Session::DEFAULT_HISTORY_BYTES)).unwrap();
}

fn running() {
    const INSTRUCTIONS: u32 = 60_000_000;
    const ON_EACH_TILE: u32 = 120_000;
    let (one, all) = (TileSet::from(Tile::default()), TileSet::all());
    let measure = |source: &str, tiles: &TileSet, prepare: fn(&mut Session)| {
        median(|| {
            let mut session = open(source, tiles);
            prepare(&mut session);
            finish(&mut session)
        })
    };
    heading(&["million instructions a second", "plain", "with a breakpoint planted", "recording"]);
    let measure_each = |name: &str, source: &str, tiles: &TileSet, instructions: f64| {
        let preparations: [fn(&mut Session); 3] = [|_| {}, |session| break_at(session, "unreached"), record];
        let [plain, planted, recorded] =
            preparations.map(|prepare| rate(instructions, measure(source, tiles, prepare)));
        row(&[&name, &plain, &planted, &recorded]);
    };
    for kernel in &KERNELS {
        measure_each(kernel.name, &kernel.source(INSTRUCTIONS, true), &one, INSTRUCTIONS.into());
    }
    measure_each("one busy tile among 1471 idle ones", &MEMORY.source(INSTRUCTIONS, false), &all, INSTRUCTIONS.into());
    for cores in [1, 2] {
        let (name, source) = (format!("1472 busy tiles on {cores} of the cores"), MEMORY.source(ON_EACH_TILE, true));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
        pool.install(|| measure_each(&name, &source, &all, f64::from(ON_EACH_TILE) * all.len() as f64));
    }
    let source = format!(
        "setzi $m5, 99999; setzi $m0, body\n1: runall $m0, $m15, 0; sync 2; sync 3; brnzdec $m5, 1b; {END}
         unreached: nop\nbody: add $m0, $m0, 1; exitz $m15"
    );
    measure_each("a launch and a barrier every 16 instructions", &source, &one, 1.6e6);
}

const ROW: Address = Address(0x50000);
const OUTBOX: Address = Address(0x60000);
const INBOX: Address = Address(0x70000);
const WORDS: u32 = 1000;

fn peer(tile: Tile) -> Tile {
    Tile::new(tile.number() ^ 1).unwrap()
}

/// The even tile of each pair sends from event 200, and the odd one from event 1400.
fn swapping_row(tile: Tile) -> Vec<u8> {
    let (peer, flight) = (peer(tile).physical(), Route::between(peer(tile).physical(), tile.physical()).flight);
    let send = |wait: i64| {
        let start = [rows::DELAY.pack(&[wait as u32 - 1]), rows::SEND.pack(&[63, OUTBOX.0 / 4, 3])];
        [&start[..], &[rows::SENDOFF.pack(&[WORDS - 65, 0, 3])]].concat()
    };
    let listen = |wait: i64| {
        vec![
            rows::DELAYXPIC.pack(&[wait as u32 - 1, 0, peer.number()]),
            rows::DELAYXPIC.pack(&[WORDS - 1, 0, mux::NOBODY]),
        ]
    };
    let halves = if tile.number().is_multiple_of(2) {
        [send(199), listen(200 + flight)]
    } else {
        [listen(199 + flight), send(200 - flight)]
    };
    let (point, leave) =
        (rows::DELAYPIC.pack(&[0, 0, INBOX.0 / 4]), [rows::DELAY.pack(&[120]), rows::BR_MMMN.pack(&[10])]);
    [&[point], &halves.concat()[..], &leave].concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn whole_chip_exchange() -> Duration {
    let message = |tile: Tile| Vec::from_iter((0..WORDS).flat_map(|word| (tile.number() << 16 | word).to_le_bytes()));
    let mut session = open(&format!("sync 3; call $m10, {ROW}; {END}"), &TileSet::all());
    for tile in Tile::all() {
        session.write_memory(tile, ROW, &swapping_row(tile)).unwrap();
        session.write_memory(tile, OUTBOX, &message(tile)).unwrap();
    }
    let elapsed = finish(&mut session);
    for tile in Tile::all() {
        assert_eq!(
            session.read_scattered(&[(tile, INBOX, 4 * WORDS as usize)]).remove(0).unwrap(),
            message(peer(tile))
        );
    }
    elapsed
}

/// The time and the peak memory of the real binary with the whole chip loaded.
fn starting() -> (Duration, String) {
    let (scratch, program) = (Scratch::new(), repository("examples/workers.s"));
    let start = || {
        time(|| {
            scratch
                .ipudbg(&["run", &program, "--tiles", "all", "-e", "halt"])
                .output()
                .unwrap()
                .status
                .success()
                .then_some(())
                .unwrap()
        })
    };
    let card = scratch.card(&[&program, "--tiles", "all"]);
    let status = std::fs::read_to_string(format!("/proc/{}/status", card.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    (median(start), peak.trim().into())
}

fn going_back() -> Duration {
    let mut session = open(&MEMORY.source(60_000_000, true), &Tile::default().into());
    record(&mut session);
    finish(&mut session);
    break_at(&mut session, "launch");
    time(|| {
        session.reverse(None).unwrap();
        let event = session.wait(None).unwrap();
        assert!(matches!(event, Event::Stopped(stop) if matches!(stop.reason, Reason::Breakpoint { .. })));
    })
}

/// Each is measured once, as it takes seconds.
fn cores() {
    let fill = "get $m0, $TILE_ID; setzi $m1, 0x50000; setzi $m2, (0xe8000 - 0x50000) / 4 - 1
                1: mul $m0, $m0, 25173; add $m0, $m0, 13849; st32step $m0, $m15, $m1+=, 1; brnzdec $m2, 1b";
    for (name, source) in [("nearly empty", ""), ("full of random words", fill)] {
        let (scratch, mut session) = (Scratch::new(), open(&format!("{source}\n{END}"), &TileSet::all()));
        finish(&mut session);
        let (path, mut patient) = (scratch.path("core"), |_, _| ControlFlow::Continue(()));
        let saving = time(|| save(&mut session, &path, &TileSet::all(), &Coverage::Whole, &mut patient).unwrap());
        drop(session);
        row(&[&format!("save a core of 1472 tiles, {name}"), &shown(saving)]);
        row(&[&"open it", &shown(time(|| Target::core(&path).open().unwrap()))]);
    }
}

fn quick_core(quirks: Quirks) -> u64 {
    let program = ipudbg::asm::load_source("hang.s", include_str!("../../examples/hang.s")).unwrap();
    let (scratch, mut interpreter) = (Scratch::new(), ipudbg::Interpreter::new());
    let mut session = Target::simulator(program).tiles(TileSet::all()).quirks(quirks).open().unwrap();
    let mut reads_after = |line: &str| {
        interpreter.execute(&mut session, line, &mut ()).unwrap();
        session.reads()
    };
    let before = ["resume", "sleep 0.01"].map(&mut reads_after)[1];
    reads_after(&format!("core --quick {}", scratch.path("core").display())) - before
}

pub fn run() {
    running();
    heading(&["task", "takes"]);
    let (start, memory) = starting();
    row(&[&"start 1472 tiles, halt them and leave", &shown(start)]);
    row(&[&"memory of a virtual card with 1472 tiles", &memory]);
    row(&[&"an exchange in which 1472 tiles each send 1,000 words", &shown(median(whole_chip_exchange))]);
    row(&[&"`reverse-continue` over 60 million instructions to a breakpoint", &shown(median(going_back))]);
    cores();
    for (card, quirks) in [("the kindest", Quirks::default()), ("the unkindest", Quirks::ALL)] {
        row(&[&format!("`core --quick` of a hung chip, on {card} card"), &format!("{} reads", quick_core(quirks))]);
    }
}
