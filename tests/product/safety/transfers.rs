//! Bulk transfers: their cost, and their proof against injections that are dropped or late.

use super::rig::*;
use ipudbg::Target;
use ipudbg::arch::{Address, Register, TileSet, Traits, tdi};
use ipudbg::session::Session;
use ipudbg::sim::{Quirks, SharedSimulator};
use ipudbg::window::{Access, Counted, Window, WindowError};

const BUFFER: Address = Address(0x60010);

fn counted(tiles: &str, traits: Traits) -> (Session, ipudbg::window::Counter) {
    let card = Card::new(&program(WORKERS), tiles, Quirks::default());
    let (window, counter) = Counted::new(card.chip.clone());
    (Target::window(window).program(card.program).tiles(card.tiles).traits(traits).open().unwrap(), counter)
}

#[test]
fn a_word_costs_no_more_accesses_than_is_promised() {
    const WORDS: usize = 5000;
    let limits =
        [(Quirks::default().traits(), [1.05, 4.1], [0.05, 5.1]), (Traits::default(), [3.01, 2.1], [2.01, 3.01])];
    for (traits, reading, writing) in limits {
        let (mut session, counter) = counted("0", traits);
        let (tile, data) = (session.focus().tile, Vec::from_iter((0..4 * WORDS).map(|index| (index / 3) as u8)));
        let within = |[reads, writes]: [f64; 2]| {
            let counts = counter.take();
            assert!(
                counts.reads as f64 <= reads * WORDS as f64 && counts.writes as f64 <= writes * WORDS as f64,
                "{counts:?}"
            );
        };
        session.write_memory(tile, BUFFER, &data).unwrap();
        within(writing);
        assert_eq!(session.read_scattered(&[(tile, BUFFER, data.len())]).remove(0).unwrap(), data);
        within(reading);
    }
}

#[test]
fn the_pc_and_all_m_registers_cost_half_the_peers_reads() {
    let (mut session, counter) = counted("0", Traits::default());
    session.thread(session.focus()).unwrap();
    counter.take();
    let registers: [_; 17] = std::array::from_fn(|m| if m < 16 { Register::M(m as u8) } else { Register::PC });
    assert!(session.available_registers(session.focus(), registers).unwrap().iter().all(Option::is_some));
    assert!(counter.take().reads <= 72 / 2);
}

#[test]
fn round_trips_do_not_grow_with_the_number_of_tiles() {
    let round_trips = |tiles: &str| {
        let (mut session, counter) = counted(tiles, Traits::default());
        break_at(&mut session, "main");
        let ranges: Vec<_> = tiles.parse::<TileSet>().unwrap().iter().map(|tile| (tile, BUFFER, 16)).collect();
        assert!(session.read_scattered(&ranges).iter().all(Result::is_ok));
        session.detach().unwrap();
        counter.take().round_trips
    };
    assert_eq!(round_trips("0-1"), round_trips("0-199"));
}

#[derive(Clone, Copy, Debug)]
enum Mishap {
    /// These injections are lost: the first, and that many later.
    Dropped(usize, usize),
    /// This many in a row each run only just before the next one.
    Late(usize, usize),
}

/// Spoils injections in long batches, where nothing polls, and raises no flag.
struct Flaky(SharedSimulator, Mishap);

impl Window for Flaky {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        let (mut spoiled, mut late, mut number) = (Vec::new(), None, 0);
        for &access in accesses {
            let is_injection = access.port().register == tdi::DBG_IEXEC && accesses.len() > 20;
            if is_injection || access.port().register == tdi::TDI_STS {
                spoiled.extend(late.take());
            }
            match self.1 {
                Mishap::Dropped(first, gap) if is_injection && (number == first || number == first + gap) => {}
                Mishap::Late(first, count) if is_injection && (first..first + count).contains(&number) => {
                    late = Some(access)
                }
                _ => spoiled.push(access),
            }
            number += usize::from(is_injection);
        }
        self.0.transact(&[spoiled, Vec::from_iter(late)].concat(), reads)
    }
}

#[test]
fn sparse_data_is_exact_with_a_drop_or_a_lag_at_any_position() {
    let program = program(WORKERS);
    for (background, rare) in [(0, 1), (0, 0x8000_0000), (u32::MAX, 0)] {
        let words = (0..18).map(|index| if [0, 5, 6, 15].contains(&index) { rare } else { background });
        let data: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        let mishaps = |first| {
            [
                Mishap::Dropped(first, 0),
                Mishap::Dropped(first, 1),
                Mishap::Dropped(first, 2),
                Mishap::Late(first, 1),
                Mishap::Late(first, 99),
            ]
        };
        let card = Card::new(&program, "0", Quirks::default());
        let mut plain = Target::window(card.chip.clone()).tiles(card.tiles.clone()).open().unwrap();
        for mishap in (0..4 * 18 + 2).flat_map(mishaps) {
            let (tile, fence) = (plain.focus().tile, [0xa5; 16]);
            plain.write_memory(tile, BUFFER - 16, &[0xa5; 16 + 72 + 16]).and_then(|()| plain.detach()).unwrap();
            let mut flaky = Target::window(Flaky(card.chip.clone(), mishap))
                .tiles(card.tiles.clone())
                .traits(card.traits)
                .open()
                .unwrap();
            flaky.write_memory(tile, BUFFER, &data).unwrap();
            assert_eq!(flaky.read_scattered(&[(tile, BUFFER, 72)]).remove(0).unwrap(), data, "{mishap:?}");
            drop(flaky);
            assert_eq!(
                plain.read_scattered(&[(tile, BUFFER - 16, 104)]).remove(0).unwrap(),
                [&fence, &data[..], &fence].concat(),
                "{mishap:?}"
            );
        }
    }
}

#[test]
fn a_slow_card_that_is_wrongly_trusted_still_gives_exact_data() {
    let card = Card::new(&program(WORKERS), "0", "slow-injection".parse().unwrap());
    let mut session = card.attach_with(card.program.clone(), Quirks::default().traits()).unwrap();
    let (tile, data) = (session.focus().tile, Vec::from_iter((0..999).map(|index| (index % 7 * 40) as u8)));
    session.write_memory(tile, BUFFER, &data).unwrap();
    assert_eq!(session.read_scattered(&[(tile, BUFFER, data.len())]).remove(0).unwrap(), data);
}
