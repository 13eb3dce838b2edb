//! The exact accesses that a card would see, against a mocked window.

use ipudbg::Target;
use ipudbg::arch::{Address, Register, TdiRegister, Thread, Tile, TileSet, tdi::*};
use ipudbg::session::{Others, Session};
use ipudbg::window::{Access, Port, Window, WindowError};

mockall::mock! {
    Card {}
    impl Window for Card {
        fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError>;
    }
}

/// An access, with the value that is written or that the card answers.
#[derive(Clone, Copy)]
enum Expect {
    Read(TdiRegister, u32),
    Write(TdiRegister, u32),
}
use Expect::{Read, Write};

const ATOV: u32 = 1 << 30;
const MARK: u32 = 0x76d8;
const STOPPED: u32 = 2;
const PUT_M0: u32 = 0x4300_8070;

/// Logical tile 2 is physical tile 64. Each inner list is one batch.
fn session_expecting(batches: Vec<Vec<Expect>>) -> Session {
    let (tile, mut card, mut order) = (Tile::new(2).unwrap(), MockCard::new(), mockall::Sequence::new());
    for batch in batches {
        let port = |register| Port { tile: tile.physical(), register };
        assert_eq!(port(DBG_DATA).offset(), 0x30000 + 64 * 0x40 + 7 * 4);
        let (mut accesses, mut answers) = (Vec::new(), Vec::new());
        for expected in batch {
            match expected {
                Read(register, answer) => (accesses.push(Access::Read(port(register))), answers.push(answer)).0,
                Write(register, value) => accesses.push(Access::Write(port(register), value)),
            }
        }
        card.expect_transact().times(1).in_sequence(&mut order).returning(move |found, reads| {
            assert_eq!(found, accesses);
            reads.extend(&answers);
            Ok(())
        });
    }
    let traits = ipudbg::sim::Quirks::default().traits();
    Target::window(card).tiles(TileSet::from(tile)).traits(traits).open().unwrap()
}

/// The first look at a tile whose supervisor someone else has halted.
fn hold() -> Vec<Vec<Expect>> {
    vec![
        vec![Read(CTXT_STS, STOPPED)],
        vec![Read(DBG_RBRK_VERT, 0), Read(DBG_RBRK, ATOV | 1), Read(DBG_IOWNER, 5)],
        vec![Write(DBG_RBRK_VERT, MARK), Read(DBG_RBRK_VERT, MARK)],
        vec![Write(DBG_RBRK, 0x7f), Read(CTXT_STS, STOPPED)],
    ]
}

fn begin() -> Vec<Expect> {
    vec![Read(CTXT_STS, STOPPED), Read(DBG_RBRK_VERT, MARK), Read(DBG_RBRK, 0x7f)]
}

/// The first injection of an operation, which reads a register.
fn first_injection(word: u32, value: u32) -> Vec<Vec<Expect>> {
    vec![vec![Read(DBG_DATA, 9)], [vec![Write(TDI_CLR, 7), Write(DBG_IOWNER, 0)], fetch(word, value)].concat()]
}

fn execute(word: u32) -> Vec<Expect> {
    vec![Write(DBG_IEXEC, word), Read(TDI_STS, 0)]
}

fn fetch(word: u32, value: u32) -> Vec<Expect> {
    [execute(word), vec![Read(DBG_DATA, value)]].concat()
}

/// Writes are posted, so a read follows those that put something back.
fn confirmed(writes: &[Expect]) -> Vec<Expect> {
    [writes, &[Read(TDI_STS, 0)]].concat()
}

fn end() -> Vec<Vec<Expect>> {
    vec![confirmed(&[Write(DBG_DATA, 9)])]
}

/// Finding that the supervisor, whose `$m0` is 3, is in a retirement break at 0x4c010.
fn identify() -> Vec<Vec<Expect>> {
    let rest = vec![
        execute(0x4100_0000),
        fetch(PUT_M0, 0x4c010),
        execute(0x4100_0001),
        fetch(PUT_M0, 0x10),
        execute(0x1900_0003),
    ];
    [first_injection(PUT_M0, 3), rest, end()].concat()
}

fn relinquish(retirement: u32) -> Vec<Vec<Expect>> {
    vec![
        confirmed(&[Write(DBG_IOWNER, 5), Write(DBG_RBRK, retirement)]),
        vec![Read(DBG_RBRK_VERT, MARK)],
        confirmed(&[Write(DBG_RBRK_VERT, 0)]),
    ]
}

/// The halt was not ipudbg's, so `DBG_ECLR` is not written.
fn detach() -> Vec<Vec<Expect>> {
    let withdraw = vec![begin(), vec![Write(DBG_RBRK, ATOV | 1)], vec![Read(CTXT_STS, STOPPED)]];
    [withdraw, identify(), vec![vec![Write(DBG_RBRK, ATOV | 1)]], relinquish(ATOV | 1)].concat()
}

#[test]
fn attaching_and_leaving_make_no_access_and_a_status_is_one_read() {
    drop(session_expecting(vec![]));
    let mut session = session_expecting(vec![vec![Read(CTXT_STS, 0x15)]]);
    assert_eq!(session.statuses(&session.tiles().clone()).unwrap()[0].1.0, 0x15);
}

#[test]
fn an_m_register_needs_no_scratch_and_a_busy_tile_is_polled() {
    let busy = vec![
        vec![Read(DBG_DATA, 9)],
        vec![
            Write(TDI_CLR, 7),
            Write(DBG_IOWNER, 0),
            Write(DBG_IEXEC, 0x4350_8070),
            Read(TDI_STS, 8),
            Read(DBG_DATA, 9),
        ],
        vec![Read(TDI_STS, 8)],
        vec![Read(TDI_STS, 0)],
        vec![Read(DBG_DATA, 77)],
    ];
    let mut session = session_expecting([hold(), busy, end(), detach()].concat());
    assert_eq!(session.register(session.focus(), Register::M(5)).unwrap(), 77);
}

#[test]
fn a_word_is_read_through_one_borrowed_register() {
    let read = vec![
        execute(0x1906_0000),
        execute(0x0100_f000),
        fetch(PUT_M0, 0x0403_0201),
        vec![Write(DBG_DATA, 0xdead_beef), Write(DBG_IEXEC, 0x4100_0070), Read(TDI_STS, 0)],
    ];
    let mut session = session_expecting([hold(), first_injection(PUT_M0, 0xdead_beef), read, end(), detach()].concat());
    let mut bytes = [0; 2];
    session.read_memory(session.focus().tile, Address(0x60001), &mut bytes).unwrap();
    assert_eq!(bytes, [2, 3]);
}

#[test]
fn a_refused_injection_is_unavailable_and_its_flag_is_cleared() {
    let refused = vec![
        vec![Read(DBG_DATA, 9)],
        vec![
            Write(TDI_CLR, 7),
            Write(DBG_IOWNER, 0),
            Write(DBG_IEXEC, 0x4310_8070),
            Read(TDI_STS, 1),
            Read(DBG_DATA, 9),
        ],
        confirmed(&[Write(TDI_CLR, 7), Write(DBG_DATA, 9)]),
    ];
    let mut session = session_expecting([hold(), refused, detach()].concat());
    assert_eq!(
        session.available_registers(Thread::supervisor(session.focus().tile), [Register::M(1)]).unwrap(),
        [None]
    );
}

#[test]
fn a_resume_clears_the_enable_bit_and_then_the_exception() {
    let release = vec![vec![Write(DBG_RBRK, ATOV), Write(DBG_ECLR, 1)], vec![Read(TDI_STS, 0)]];
    let running = vec![Read(CTXT_STS, 1), Read(DBG_RBRK_VERT, MARK), Read(DBG_RBRK, ATOV)];
    let leave = vec![running, vec![Write(DBG_RBRK, ATOV)], vec![Read(CTXT_STS, 1)], vec![Write(DBG_RBRK, ATOV)]];
    let mut session = session_expecting([hold(), vec![begin()], identify(), release, leave, relinquish(ATOV)].concat());
    session.hold(&session.tiles().clone()).unwrap();
    session.resume(Others::All).unwrap();
}
