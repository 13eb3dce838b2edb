//! Message forwarding over the whole chip, checked by the host: `cargo run --release --example forwarding`.
//!
//! Each visit of a message advances its generator, which picks its next destination, until its forwards run
//! out. The host plans the exchange rows, runs the chip, replays every message and compares each tile's tally.

use clap::Parser;
use ipudbg::arch::{Address, Tile, TileSet, memory, mux, tiles};
use ipudbg::exchange::{Event as Time, Route, store_delay};
use ipudbg::inspect::why::why;
use ipudbg::isa::rows;
use ipudbg::session::{Event, Others, Session, Setup};
use ipudbg::sim::{Quirks, Simulator};
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use std::{error::Error, process::ExitCode, sync::Arc};

const MULTIPLIER: u32 = 1_664_525;
const INCREMENT: u32 = 1_013_904_223;
const MESSAGE_WORDS: u32 = 4;
/// The simplest row moves at most 51 words, and a bucket has two of its own.
const BUCKET_MESSAGES: u32 = 12;
const BUCKET_WORDS: u32 = 2 + BUCKET_MESSAGES * MESSAGE_WORDS;
const ROW_WORDS: u32 = 6;
/// Every message could meet on one tile, whose first 32 KiB hold the code and the buckets.
const MOST_MESSAGES: u32 = (memory::END - memory::BASE - 2 * memory::ELEMENT_BYTES) / (4 * MESSAGE_WORDS);
/// A slot of time is long enough for any transfer, from its earliest mux setting to its last store.
const SLOT: Time = 400;
const SEND_IN_SLOT: Time = 150;

/// Forwards messages between the tiles of a simulated chip, and prints one line of JSON.
#[derive(Parser)]
pub struct Options {
    /// How many tiles take part.
    #[arg(long, default_value_t = tiles::COUNT, value_parser = clap::value_parser!(u32).range(2..=tiles::COUNT.into()))]
    tiles: u32,
    /// How many messages each tile creates.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    messages: u32,
    /// How often each message is forwarded.
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(..1 << 16))]
    forwards: u32,
    /// Makes this tile stall.
    #[arg(long, value_name = "TILE")]
    stall: Option<Tile>,
    /// How long the chip is given; with --stall, the default is 1000.
    #[arg(long, value_name = "MILLISECONDS", default_value = "60000")]
    #[arg(default_value_if("stall", clap::builder::ArgPredicate::IsPresent, "1000"))]
    deadline: u32,
}

/// What one tile has done, in the order of the program's variables.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tally {
    consumed: u32,
    total: u32,
    forwarded: u32,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(line) => {
            println!("{line}");
            ExitCode::from(if line["exact"] == true {
                0
            } else if line["timed_out"] == true {
                3
            } else {
                1
            })
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// One run, and the line that tells of it.
pub fn run(options: &Options) -> Result<Value, Box<dyn Error>> {
    let expected = options.check_size()?;
    let start = Instant::now();
    let mut session = load(options)?;
    let loaded = Instant::now();
    session.resume(Others::All)?;
    let end = session.wait(Some(loaded + Duration::from_millis(options.deadline.into())))?;
    let ran = Instant::now();

    let stalled = if matches!(end, Event::Exited(_)) { None } else { culprit(&mut session)? };
    let (found, replayed) = (tallies(&mut session)?, replay(options));
    let wrong: TileSet =
        Tile::all().zip(found.iter().zip(&replayed)).filter(|(_, (a, b))| a != b).map(|(tile, _)| tile).collect();
    Ok(json!({
        "exact": end == Event::Exited(0) && wrong.is_empty(),
        "consumed": found.iter().map(|tally| u64::from(tally.consumed)).sum::<u64>(),
        "expected": expected,
        "forwards": found.iter().map(|tally| u64::from(tally.forwarded)).sum::<u64>(),
        "wrong_tiles": wrong.len(),
        "timed_out": end == Event::TimedOut,
        "stalled": stalled,
        "seconds": {
            "load": (loaded - start).as_secs_f64(),
            "run": (ran - loaded).as_secs_f64(),
            "check": ran.elapsed().as_secs_f64(),
        },
    }))
}

impl Options {
    /// The number of messages, if they fit.
    fn check_size(&self) -> Result<u32, String> {
        if let Some(tile) = self.stall.filter(|tile| tile.number() >= self.tiles) {
            return Err(format!("tile {tile} cannot stall: only tiles 0-{} take part", self.tiles - 1));
        }
        let Self { tiles, messages, .. } = self;
        tiles.checked_mul(*messages).filter(|&count| count <= MOST_MESSAGES).ok_or_else(|| {
            let most = MOST_MESSAGES / tiles;
            format!(
                "{messages} messages on each of {tiles} tiles could overflow one tile's memory: expected at most {most}"
            )
        })
    }

    /// The steps of a sweep: one for each bit of the distance between two tiles.
    fn steps(&self) -> u32 {
        self.tiles.next_power_of_two().ilog2()
    }
}

fn symbol(session: &Session, name: &str) -> Address {
    session.program().image(Tile::default()).address_of(name).expect("a symbol of forwarding.s")
}

/// A chip that is stopped at its entry, with each tile's number and rows in place.
fn load(options: &Options) -> Result<Session, Box<dyn Error>> {
    let settings = [
        ("TILES", options.tiles),
        ("STEPS", options.steps()),
        ("MESSAGES", options.messages),
        ("FORWARDS", options.forwards),
        ("BUCKET_MESSAGES", BUCKET_MESSAGES),
        ("ROW_WORDS", ROW_WORDS),
        ("MULTIPLIER", MULTIPLIER),
        ("INCREMENT", INCREMENT),
    ];
    // They share the source's first line, so that its lines keep their numbers.
    let source =
        settings.map(|(name, value)| format!(".set {name}, {value}; ")).concat() + include_str!("forwarding.s");
    let program = Arc::new(ipudbg::asm::load_source("examples/forwarding/forwarding.s", &source)?);
    let tiles: TileSet = Tile::all().take(options.tiles as usize).collect();
    let mut simulator = Simulator::new(Quirks::default());
    simulator.load(&program, &tiles, true);
    let mut setup = Setup::new(Box::new(simulator), program, tiles.clone());
    (setup.traits, setup.is_device) = (Quirks::default().traits(), false);
    let mut session = Session::open(setup)?;

    let [own_tile, outbox, inbox] = ["own_tile", "outbox", "inbox"].map(|name| symbol(&session, name));
    let settings_of = |tile: Tile| -> Vec<u8> {
        let rows = (0..options.steps()).flat_map(|step| plan_row(tile, 1 << step, options.tiles, outbox, inbox));
        [tile.number(), (options.stall == Some(tile)).into()]
            .into_iter()
            .chain(rows)
            .flat_map(u32::to_le_bytes)
            .collect()
    };
    let settings: Vec<_> = tiles.iter().map(settings_of).collect();
    session.write_scattered(
        &tiles.iter().zip(&settings).map(|(tile, bytes)| (tile, own_tile, &bytes[..])).collect::<Vec<_>>(),
    )?;
    Ok(session)
}

/// The row in which `tile` sends its bucket `distance` tiles on, and takes one from as far back.
fn plan_row(tile: Tile, distance: u32, count: u32, outbox: Address, inbox: Address) -> Vec<u32> {
    // A tile does one job after the other, so transfers that share a tile get different slots: they alternate
    // along each chain, and those that wrap round the end have two slots of their own.
    let slot =
        |from: u32| if from + distance < count { from / distance % 2 } else { 2 + from / (count - distance) % 2 };
    let leaves = |from: u32| SLOT * Time::from(slot(from)) + SEND_IN_SLOT;
    let physical = |number: u32| Tile::new(number % count).expect("a tile that takes part").physical();
    let (own, sender) = (tile.number(), (tile.number() + count - distance) % count);
    let arrives = leaves(sender) + Route::between(physical(sender), physical(own)).flight;
    let (words, stored) = (Time::from(BUCKET_WORDS), arrives + store_delay(physical(own)));
    let direction = Route::between(physical(own), physical(own + distance)).direction;

    // Each instruction with the event at which it ends, from which its count follows.
    let mut row = [
        (leaves(own), &rows::DELAY, vec![]),
        (leaves(own) + words, &rows::SEND, vec![outbox.0 / 4, direction]),
        (arrives, &rows::DELAYXPIC, vec![0, physical(sender).number()]),
        (arrives + words, &rows::DELAYXPIC, vec![0, mux::NOBODY]),
        (stored, &rows::DELAYPIC, vec![0, inbox.0 / 4]),
        (stored + words + 5, &rows::DELAY, vec![]),
    ];
    row.sort_by_key(|(end, ..)| *end);
    let mut now = 0;
    let encode = |(end, form, operands): (Time, &ipudbg::isa::Row, Vec<u32>)| {
        let events = end - std::mem::replace(&mut now, end);
        form.pack(&[&[events as u32 - 1], &operands[..]].concat())
    };
    row.map(encode).into()
}

fn tallies(session: &mut Session) -> Result<Vec<Tally>, Box<dyn Error>> {
    let consumed = symbol(session, "consumed");
    let ranges: Vec<_> = session.tiles().iter().map(|tile| (tile, consumed, size_of::<Tally>())).collect();
    let tally = |bytes: Vec<u8>| {
        let [consumed, total, forwarded] = std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        Tally { consumed, total, forwarded }
    };
    Ok(session.read_scattered(&ranges).into_iter().map(|bytes| bytes.map(tally)).collect::<Result<_, _>>()?)
}

/// What each tile should have done, from following one message at a time.
fn replay(options: &Options) -> Vec<Tally> {
    let generate = |state: u32| state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
    let mut tallies = vec![Tally::default(); options.tiles as usize];
    for id in 0..options.tiles * options.messages {
        let (mut state, mut sum) = (generate(id), 0u32);
        for left in (0..=options.forwards).rev() {
            let tile = ((state >> 16) * options.tiles) >> 16;
            state = generate(state);
            sum = sum.wrapping_add(state ^ tile);
            let tally = &mut tallies[tile as usize];
            if left > 0 {
                tally.forwarded += 1;
            } else {
                (tally.consumed, tally.total) = (tally.consumed + 1, tally.total.wrapping_add(sum).wrapping_add(id));
            }
        }
    }
    tallies
}

/// The tile and function that `why` suspects most.
fn culprit(session: &mut Session) -> Result<Option<Value>, Box<dyn Error>> {
    let diagnosis = why(session, &session.tiles().clone())?;
    let suspect = diagnosis.suspects.first();
    Ok(suspect.map(|suspect| json!({ "tile": suspect.tile, "function": suspect.function, "why": diagnosis.summary })))
}
