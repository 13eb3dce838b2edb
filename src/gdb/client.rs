//! One connection: which packets go to gdbstub, and what happens between a resume and its stop.

use super::attend::attend;
use super::carrier::EXPEDITED;
use super::debuggee::{Debuggee, ShownPc};
use super::files::SCRIPT_PATH;
use super::monitor::console_lines;
use super::resume::Reply;
use super::selection::Selection;
use super::server::Departure;
use super::threads::{thread_named, tid_of};
use super::wire::{ERROR, Incoming, PACKET_BYTES, Wire, frame, hex_pair};
use crate::arch::{Context, Thread};
use crate::command::Interpreter;
use crate::session::{Event, Session, SessionError};
use gdbstub::common::Signal;
use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as Machine;
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason as Why};
use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// After this long, GDB has given the user the prompt, and a Ctrl-C from before is spent.
const INTERRUPT_LIFE: Duration = Duration::from_secs(1);

/// What gdbstub has written since it was last asked.
#[derive(Default)]
struct Written(Vec<u8>);

impl Connection for Written {
    type Error = Infallible;

    #[inline]
    fn write(&mut self, byte: u8) -> Result<(), Infallible> {
        self.0.push(byte);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

type Stub = Machine<'static, Debuggee, Written>;

/// The body of the packet that gdbstub has written, if it has.
fn take_body(stub: &mut Stub) -> Option<Vec<u8>> {
    let Written(bytes) = match stub {
        Machine::Idle(inner) => inner.borrow_conn(),
        Machine::Running(inner) => inner.borrow_conn(),
        Machine::CtrlCInterrupt(inner) => inner.borrow_conn(),
        Machine::Disconnected(inner) => inner.borrow_conn(),
    };
    let body =
        memchr::memchr(b'$', bytes).and_then(|start| bytes.get(start + 1..bytes.len().checked_sub(3)?)).map(Vec::from);
    bytes.clear();
    body
}

pub struct Client {
    pub wire: Wire,
    pub debuggee: Debuggee,
    pub interpreter: Interpreter,
    /// None after gdbstub has given up on a packet; a new one takes over.
    stub: Option<Stub>,
    /// The thread whose registers and memory packets mean.
    selected: Thread,
    /// The user's thread, which may be another.
    pub selection: Selection,
    /// GDB goes on by itself from many stops, and a Ctrl-C that comes between is meant for that resume.
    may_resume_unasked: bool,
    interrupted_at: Option<Instant>,
    reads_xml: bool,
    document: String,
    /// A stop that waits until GDB has swapped symbols.
    postponed: Option<Reply>,
    /// What to print at the first resume.
    advice: Option<String>,
    pub departure: Option<Departure>,
}

impl Client {
    pub fn new(wire: Wire, debuggee: Debuggee, has_disassembler: bool) -> Self {
        let advice = format!(
            "note: x/i and disassemble show x86 here. For IPU code use `ipudbg gdb`, or: remote get {SCRIPT_PATH} ipudbg.py, then: source ipudbg.py\n"
        );
        Self {
            selected: debuggee.current,
            selection: Selection::at(debuggee.current),
            advice: Some(if has_disassembler { String::new() } else { advice }),
            interpreter: Interpreter::without_files(),
            wire,
            debuggee,
            stub: None,
            may_resume_unasked: false,
            interrupted_at: None,
            reads_xml: false,
            document: String::new(),
            postponed: None,
            departure: None,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stub, Some(Machine::Running(_)))
    }

    /// Serves all that the client sends within `patience`.
    pub fn receive(&mut self, patience: Duration) -> io::Result<()> {
        self.wire.receive(patience)?;
        while let Some(incoming) = self.wire.next()?.filter(|_| self.departure.is_none()) {
            match incoming {
                Incoming::Interrupt if self.is_running() => {
                    let reply = self.debuggee.interrupt(Signal::SIGINT, None);
                    self.report(reply)?;
                }
                Incoming::Interrupt => self.interrupted_at = self.may_resume_unasked.then(Instant::now),
                Incoming::Packet(packet) if self.is_running() && !matches!(packet.first(), Some(b'D' | b'k')) => {
                    self.wire.send(ERROR)?
                }
                Incoming::Packet(packet) => self.serve(&packet)?,
            }
            if self.is_running() {
                self.watch()?;
            }
        }
        Ok(())
    }

    fn serve(&mut self, packet: &[u8]) -> io::Result<()> {
        tracing::debug!("gdb sent {}", packet[..packet.len().min(200)].escape_ascii());
        self.debuggee.watched_value.take_if(|_| packet.first() != Some(&b'm'));
        if let Some(command) = packet.strip_prefix(b"qRcmd,") {
            return self.monitor(command);
        }
        let reply = match packet {
            [] => Some(Vec::new()),
            b"QStartNoAckMode" => {
                self.wire.stop_acknowledging();
                Some(b"OK".into())
            }
            b"?" => Some(format!("T05thread:{:x};", tid_of(self.debuggee.session.focus())).into()),
            b"qC" => Some(format!("QC{:x}", tid_of(self.debuggee.session.focus())).into()),
            [b'Z', b'0'..=b'4', ..] => {
                let packet = self.debuggee.inserted.take_conditions(packet);
                self.delegate(packet)
            }
            [kind @ (b'm' | b'M' | b'X'), arguments @ ..] => {
                Some(self.debuggee.serve_memory(self.selected, *kind, arguments).unwrap_or(ERROR.into()))
            }
            [b'q', ..] => self.query(packet),
            // "Any thread" would be the first listed, which may be on another tile.
            b"Hg0" | b"Hg-1" => self.delegate(&self.select_packet()),
            [b'H', b'g', tid @ ..] => match thread_named(tid) {
                Some(thread) => {
                    self.selected = thread;
                    self.delegate(&self.select_packet())
                }
                None => Some(ERROR.into()),
            },
            [b'H', b'c', tid @ ..] => {
                self.selection.continued = thread_named(tid);
                Some(b"OK".into())
            }
            [b'T', tid @ ..] => {
                if let Some(thread) = thread_named(tid) {
                    self.selection.visit(thread, self.debuggee.view.len() * Context::COUNT);
                }
                self.delegate(packet)
            }
            b"bs" => {
                self.delegate(format!("Hc{:x}", tid_of(self.selection.stepped())).as_bytes());
                self.delegate(packet)
            }
            // gdbstub would resume one thread alone.
            b"c" | [b'C', _, _] => self.delegate(b"vCont;c"),
            [b's', ..] => self.delegate(format!("vCont;s:{:x};c", tid_of(self.debuggee.current)).as_bytes()),
            _ => self.delegate(packet),
        };
        match &self.stub {
            Some(Machine::Running(_)) => return self.resume(),
            Some(Machine::Disconnected(inner)) => {
                let killed = inner.get_reason() == DisconnectReason::Kill;
                self.departure = Some(if killed { Departure::Killed } else { Departure::Detached });
                // GDB may be gone the moment that it is answered, and the user may look at once.
                if let Err(error) = self.debuggee.session.detach() {
                    tracing::error!("{error}");
                    return self.wire.send(ERROR);
                }
                if packet.starts_with(b"vKill") {
                    return self.wire.send(b"OK");
                }
            }
            _ => {}
        }
        reply.map_or(Ok(()), |reply| self.wire.send(&reply))
    }

    fn query(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        if packet.starts_with(b"qSupported") {
            self.reads_xml = memchr::memmem::find(packet, b"xmlRegisters").is_some();
            return Some(self.features().into());
        }
        self.debuggee.files.was_asked |= packet == b"qSymbol::" && !self.reads_xml;
        if let Some(tid) = packet.strip_prefix(b"qThreadExtraInfo,") {
            return Some(thread_named(tid).map_or(ERROR.into(), |thread| {
                hex::encode(format!("{thread}, {}", self.debuggee.states(&[thread]).concat())).into()
            }));
        }
        let threads = packet.strip_prefix(b"qXfer:threads:read::");
        let Some(span) = threads.or(packet.strip_prefix(b"qXfer:libraries:read::")) else {
            return self.delegate(packet);
        };
        let Some((offset, length)) = hex_pair(span) else { return Some(ERROR.into()) };
        if offset == 0 {
            self.document = if threads.is_some() { self.debuggee.thread_list() } else { self.library_list() };
        }
        let rest = self.document.as_bytes().get(offset as usize..).unwrap_or_default();
        let part = &rest[..rest.len().min(length).min(PACKET_BYTES - 1)];
        Some([if part.len() < rest.len() { b"m" } else { b"l" }, part].concat())
    }

    /// Asked for by the user, the list follows the selected thread, so `sharedlibrary` swaps symbols.
    fn library_list(&mut self) -> String {
        let (files, tile) = (&mut self.debuggee.files, self.selection.chosen.tile);
        if files.must_swap_for(tile) {
            files.shown = tile;
        }
        files.was_asked = true;
        files.library_list()
    }

    fn features(&mut self) -> String {
        // With one process, thread ids need no process id.
        let offered = String::from_utf8_lossy(&self.delegate(b"qSupported:swbreak+").unwrap_or_default()).into_owned();
        let kept =
            offered.split(';').filter(|feature| !feature.starts_with("PacketSize") && *feature != "multiprocess+");
        let mut features =
            format!("PacketSize={PACKET_BYTES:x};ConditionalBreakpoints+;{}", kept.collect::<Vec<_>>().join(";"));
        if self.reads_xml {
            self.debuggee.files.allow_swaps(self.debuggee.session.tiles());
            features += ";qXfer:threads:read+;qXfer:libraries:read+";
        }
        features
    }

    fn select_packet(&self) -> Vec<u8> {
        format!("Hg{:x}", tid_of(self.selected)).into_bytes()
    }

    fn feed(&mut self, mut stub: Stub, packet: &[u8]) -> Option<Stub> {
        for byte in frame(packet) {
            stub = match stub {
                Machine::Idle(inner) => inner.incoming_data(&mut self.debuggee, byte),
                Machine::Running(inner) => inner.incoming_data(&mut self.debuggee, byte),
                _ => return None,
            }
            .inspect_err(|error| tracing::debug!("refused a packet: {error}"))
            .ok()?;
        }
        Some(stub)
    }

    fn new_stub(&mut self) -> Option<Stub> {
        let stub = GdbStub::builder(Written::default()).packet_buffer_size(2 * PACKET_BYTES).build().ok()?;
        let stub = stub.run_state_machine(&mut self.debuggee).ok()?;
        let mut stub = self.feed(stub, &self.select_packet())?;
        take_body(&mut stub);
        Some(stub)
    }

    /// gdbstub's reply. It has none to a resume or to `k`.
    fn delegate(&mut self, packet: &[u8]) -> Option<Vec<u8>> {
        let stub = self.stub.take().or_else(|| self.new_stub());
        self.stub = stub.and_then(|stub| self.feed(stub, packet));
        self.stub.as_mut().map_or(Some(ERROR.into()), take_body)
    }

    fn resume(&mut self) -> io::Result<()> {
        if let Some(advice) = self.advice.take() {
            let text = match self.debuggee.files.repair() {
                Some(repair) if self.debuggee.files.was_asked => format!("warning: {repair}\n"),
                _ if self.debuggee.files.were_read => advice,
                _ => String::new(),
            };
            self.wire.print(text.as_bytes())?;
        }
        let at_once = match self.postponed.take() {
            Some(reply) => Some(Ok(reply)),
            None if self.interrupted_at.take().is_some_and(|then| then.elapsed() < INTERRUPT_LIFE) => {
                Some(self.debuggee.interrupt(Signal::SIGINT, None))
            }
            None if self.debuggee.plan.is_reverse || self.debuggee.session.is_in_the_past() => return self.travel(),
            None => self.debuggee.start().transpose(),
        };
        match at_once {
            Some(reply) => self.report(reply),
            None => Ok(()),
        }
    }

    /// Unlike a run, a move through history returns only when it is over.
    fn travel(&mut self) -> io::Result<()> {
        let interrupt = self.debuggee.session.interrupt_flag().clone();
        match attend(&self.wire, &interrupt, |_| self.debuggee.start()).transpose() {
            Some(reply) => self.report(reply),
            // This brings a stop that was found first, or else the interruption.
            None if interrupt.load(Ordering::Relaxed) => self.pass_on(|session| session.wait(None).map(Some)),
            None => Ok(()),
        }
    }

    /// Polls the running program once, and passes on what it has to say.
    pub fn watch(&mut self) -> io::Result<()> {
        self.pass_on(Session::poll)
    }

    fn pass_on(&mut self, next_event: fn(&mut Session) -> Result<Option<Event>, SessionError>) -> io::Result<()> {
        loop {
            let reply = match next_event(&mut self.debuggee.session) {
                Ok(None) => return Ok(()),
                Ok(Some(Event::Output { bytes, .. })) => {
                    self.wire.print(&bytes)?;
                    continue;
                }
                Ok(Some(Event::Printed { id, thread, values })) => {
                    let noun =
                        self.debuggee.session.breakpoint(id).map_or("breakpoint", |found| found.spec.kind.noun());
                    let values: Vec<_> = values
                        .into_iter()
                        .map(|value| value.map_or_else(|error| error, |value| value.to_string()))
                        .collect();
                    return self.print_line(&format!("{thread}, {noun} {id}: {}", values.join(", ")));
                }
                Ok(Some(event)) => self.debuggee.reply_to(event),
                Err(error) => Err(error),
            };
            return self.report(reply);
        }
    }

    pub fn print_line(&mut self, text: &str) -> io::Result<()> {
        self.wire.print(console_lines(text).as_bytes())
    }

    pub fn report(&mut self, reply: Result<Reply, SessionError>) -> io::Result<()> {
        let mut reply = reply.unwrap_or_else(|error| self.debuggee.fail(&error));
        for line in self.debuggee.session.take_notices().into_iter().chain(reply.message.take()) {
            self.print_line(&line)?;
        }
        let (thread, debuggee) = (reply.thread, &mut self.debuggee);
        let mut why = reply.why;
        self.may_resume_unasked = !matches!(why, Why::SignalWithThread { signal: Signal::SIGINT, .. });
        if let Why::Exited(_) = why {
            self.departure = Some(Departure::Exited);
        } else if debuggee.files.were_read && debuggee.files.must_swap_for(thread.tile) {
            (debuggee.files.shown, why, self.postponed) = (thread.tile, Why::Library(tid_of(thread)), Some(reply));
        }
        debuggee.view.insert(thread.tile);
        (debuggee.current, debuggee.has_just_stopped) = (thread, true);
        self.selected = thread;
        self.selection.stop_at(thread);
        let registers = EXPEDITED.map(|slot| slot.mirrors().unwrap_or(crate::arch::Register::PC));
        let mut values =
            self.departure.is_none().then(|| debuggee.registers(thread, registers).ok()).flatten().unwrap_or_default();
        if values[2].is_none() {
            // GDB can neither finish a stop nor resume from a thread that has no PC.
            (values[2], debuggee.shown_pc) = (Some(0), Some(ShownPc { thread, pc: 0, is_skip: false }));
        }
        let values = values.map(|value| value.map(u32::to_le_bytes));
        let mut expedited =
            EXPEDITED.into_iter().zip(&values).filter_map(|(slot, bytes)| Some((slot, &bytes.as_ref()?[..])));
        let Some(Machine::Running(running)) = self.stub.take() else { return Ok(()) };
        self.stub = running.report_stop_with_regs(debuggee, why, &mut expedited).ok();
        self.wire.send(&self.stub.as_mut().and_then(take_body).unwrap_or(ERROR.into()))
    }
}
