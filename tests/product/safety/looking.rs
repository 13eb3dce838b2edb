//! Looking changes nothing: random programs under random debugging end as they do undisturbed.

use super::random;
use super::rig::*;
use ipudbg::arch::{Address, Context, Register, Thread, Traits, csr};
use ipudbg::expr::Expr;
use ipudbg::session::{BreakpointKind, BreakpointSpec, Event, Location, Others, Reason, Session, SessionError, Step};
use proptest::prelude::*;

#[derive(Clone, Debug)]
pub enum Action {
    Break { word: u32, kind: BreakpointKind, conditional: bool },
    Watch { word: u32 },
    Delete,
    Continue,
    RunAndHalt { micros: u64 },
    Step { step: Step, locked: bool },
    Focus { tile: usize, context: u32 },
    Read,
    Glance,
    Rendezvous,
    Reattach { micros: u64 },
}

pub fn action() -> impl Strategy<Value = Action> {
    let kind =
        prop::sample::select(vec![BreakpointKind::Patched(0), BreakpointKind::Patched(1), BreakpointKind::Hardware]);
    let step =
        prop::sample::select(vec![Step::Instruction, Step::InstructionOver, Step::Line, Step::LineOver, Step::Out]);
    prop_oneof![
        4 => (0..200u32, kind, any::<bool>()).prop_map(|(word, kind, conditional)| Action::Break { word, kind, conditional }),
        1 => (0..7u32, 0..4u32).prop_map(|(row, word)| Action::Watch { word: 16 * row + word }),
        1 => Just(Action::Delete),
        5 => Just(Action::Continue),
        2 => (0..12u64).prop_map(|micros| Action::RunAndHalt { micros }),
        8 => (step, any::<bool>()).prop_map(|(step, locked)| Action::Step { step, locked }),
        2 => (0..2usize, 0..7u32).prop_map(|(tile, context)| Action::Focus { tile, context }),
        2 => Just(Action::Read),
        1 => Just(Action::Glance),
        1 => Just(Action::Rendezvous),
        1 => (0..12u64).prop_map(|micros| Action::Reattach { micros }),
    ]
}

/// A refusal is part of the game, and so is a value that is out of reach.
fn allow_refusal<T>(result: Result<T, SessionError>) -> Result<Option<T>, SessionError> {
    match result {
        Err(error) if error.is_unavailable() || !error.is_device_failure() => Ok(None),
        other => other.map(Some),
    }
}

fn await_stop(
    session: &mut Session,
    started: Result<(), SessionError>,
    output: &mut Output,
) -> Result<(), SessionError> {
    if allow_refusal(started)?.is_some() {
        let event = collect(session, output)?;
        assert!(
            !matches!(&event, Event::Stopped(stop) if stop.reason.is_fatal() || matches!(stop.reason, Reason::Foreign(_))),
            "{event:?}"
        );
        assert_ne!(event, Event::TimedOut);
    }
    Ok(())
}

pub fn perform(card: &Card, session: &mut Session, action: &Action, output: &mut Output) -> Result<(), SessionError> {
    let (focus, start) = (session.focus(), symbol(session, "_start"));
    let threads: Vec<_> = card.tiles.iter().flat_map(Thread::all_of).collect();
    match action.clone() {
        Action::Break { word, kind, conditional } => {
            let code_bytes = session.program().image(focus.tile).segments()[0].size;
            let mut spec = BreakpointSpec::at(Location::Code(start + 4 * word % code_bytes));
            spec.kind = kind;
            spec.conditions.extend(conditional.then(|| Expr::parse("($m1 + *own) % 3 == 0").unwrap()));
            allow_refusal(session.add_breakpoint(spec))?;
        }
        Action::Watch { word } => {
            allow_refusal(session.add_breakpoint(BreakpointSpec::watching(symbol(session, "own") + 4 * word, 4)))?;
        }
        Action::Delete => {
            let oldest = session.breakpoints().next().map(|breakpoint| breakpoint.id);
            oldest.map(|id| allow_refusal(session.remove_breakpoint(id))).transpose()?;
        }
        Action::Continue => {
            let started = session.resume(Others::All);
            await_stop(session, started, output)?;
        }
        Action::RunAndHalt { micros } => {
            allow_refusal(session.resume(Others::All))?;
            card.run_for(micros);
            session.halt()?;
        }
        Action::Step { step, locked } => {
            let started = session.step(focus, step, if locked { Others::Only(Vec::new()) } else { Others::All });
            await_stop(session, started, output)?;
        }
        Action::Focus { tile, context } => session
            .set_focus(Thread::new(card.tiles.iter().cycle().nth(tile).unwrap(), Context::new(context).unwrap()))?,
        Action::Read => {
            let registers = [Register::PC, Register::M(0), Register::M(1), Register::A(0), Register::Csr(csr::FP_CTL)];
            session.available_registers(focus, registers)?;
            let mut code = [0; 41];
            if allow_refusal(session.read_memory(focus.tile, start + 1, &mut code))?.is_some() {
                assert_eq!(code, session.program().image(focus.tile).segments()[0].bytes[1..42]);
            }
        }
        Action::Glance => {
            session.sample(&card.tiles)?.into_iter().try_for_each(|(_, sample)| sample.map(drop))?;
            session
                .looking(|session| session.backtraces(&threads))
                .into_iter()
                .try_for_each(|stack| allow_refusal(stack).map(drop))?;
        }
        Action::Rendezvous => drop(allow_refusal(session.rendezvous(&card.tiles, std::time::Duration::from_secs(5)))?),
        Action::Reattach { micros } => {
            drain(session, output);
            session.detach()?;
            card.run_for(micros);
        }
    }
    Ok(())
}

pub fn drain(session: &mut Session, output: &mut Output) {
    for event in session.take_events() {
        if let Event::Output { tile, bytes, .. } = event {
            output.entry(tile).or_default().extend(bytes);
        }
    }
}

/// Ends the run, with what was written so far in front of the rest of its output.
pub fn finish_after(card: &Card, mut output: Output) -> Ending {
    let mut ending = card.finish();
    for (tile, rest) in ending.output {
        output.entry(tile).or_default().extend(rest);
    }
    ending.output = output;
    ending
}

proptest! {
    #![proptest_config(random::config(150))]

    #[test]
    fn random_debugging_changes_no_result(
        source in random::source(),
        actions in prop::collection::vec(action(), 1..60),
        card in prop::sample::select(every_card().collect::<Vec<_>>()),
        cautious in any::<bool>(),
    ) {
        let (program, quirks) = (program(&source), card.1);
        let undisturbed = Card::new(&program, "0-1", quirks).finish();
        let card = Card::new(&program, "0-1", quirks);
        let mut session = card.attach_with(program, if cautious { Traits::default() } else { card.traits }).unwrap();
        let mut output = Output::new();
        for action in &actions {
            perform(&card, &mut session, action, &mut output).unwrap();
        }
        drain(&mut session, &mut output);
        session.detach().unwrap();
        drop(session);
        prop_assert_eq!(finish_after(&card, output), undisturbed);
    }
}

#[test]
fn memory_reads_and_writes_back_at_every_alignment() {
    for (card, quirks) in every_card() {
        let mut session = simulate(WORKERS, "0", quirks);
        let (tile, base) = (session.focus().tile, Address(0x90000));
        let mut model = [0; 160];
        for (turn, (skip, count)) in
            (1..).zip((0..5).flat_map(|skip| [0, 1, 2, 3, 4, 5, 9, 130].map(|count| (skip, count))))
        {
            let bytes: Vec<u8> = (0..count).map(|index| (index as u8).wrapping_mul(turn) | 1).collect();
            session.write_memory(tile, base + skip as u32, &bytes).unwrap();
            model[skip..][..count].copy_from_slice(&bytes);
            let mut found = vec![0; 160 - skip];
            session.read_memory(tile, base + skip as u32, &mut found).unwrap();
            assert_eq!(found, model[skip..], "{card}");
        }
    }
}
