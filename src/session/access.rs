//! Reading and writing registers and memory. Each call holds the tiles that it touches.

use super::breakpoint::address_of;
use super::halt::Cause;
use super::work::Work;
use super::{BreakpointKind, Owner, Reason, Result, Session, SessionError, ThreadInfo, ThreadState};
use crate::arch::{Address, Context, ContextSet, Exception, Register, State, Thread, Tile, TileSet, host_call};
use crate::expr::{Env, Expr};
use crate::image::Backtrace;
use crate::pbrk;
use crate::tdi::Fault;
use std::collections::BTreeMap;

fn check_range(address: Address, bytes: usize) -> Result<()> {
    address.holds(bytes).then_some(()).ok_or(SessionError::OutsideMemory { address, bytes })
}

/// One context, as an expression sees it.
pub(super) struct View<'w, 'a> {
    pub work: &'w mut Work<'a>,
    pub context: Context,
}

impl Env for View<'_, '_> {
    type Error = SessionError;

    async fn register(&mut self, register: Register) -> Result<u32> {
        self.work.register(self.context, register).await
    }

    async fn memory(&mut self, address: Address, into: &mut [u8]) -> Result<()> {
        self.work.read(address, into).await
    }

    fn symbol(&self, name: &str) -> Result<u32> {
        address_of(self.work.image, name).map(|address| address.0)
    }

    fn thread(&self) -> Thread {
        self.work.thread(self.context)
    }

    fn exception(&self) -> Option<Exception> {
        self.work.halt(self.context)?.exception
    }
}

impl Work<'_> {
    fn is_inactive(&self, context: Context) -> bool {
        !context.is_supervisor() && self.link.state(context) == State::Idle
    }

    /// The PC of a context in any state; none for an inactive worker.
    pub async fn pc(&mut self, context: Context) -> Result<Option<Address>> {
        self.identify(context.into()).await?;
        match self.halt(context) {
            Some(halt) => Ok(halt.pc),
            None if self.is_inactive(context) => Ok(None),
            None => Ok(self.link.mirror(context.into()).await?[context.index()]),
        }
    }

    async fn register(&mut self, context: Context, register: Register) -> Result<u32> {
        self.link.last_context = Some(context);
        match register {
            _ if self.is_inactive(context) => Err(Fault::Inactive.into()),
            Register::PC => Ok(self.pc(context).await?.ok_or(Fault::Refused)?.0),
            _ => Ok(self.link.read_register(context, register).await?),
        }
    }

    async fn read(&mut self, address: Address, bytes: &mut [u8]) -> Result<()> {
        check_range(address, bytes.len())?;
        Ok(pbrk::read_bytes(&mut self.link, address, bytes).await?)
    }

    async fn write(&mut self, address: Address, bytes: &[u8]) -> Result<()> {
        check_range(address, bytes.len())?;
        self.look().await?;
        // Nobody knows whether an injected store meets the watchpoint.
        let unwatched = pbrk::Channels { store: None, ..self.run.channels.clone() };
        self.set_channels(&unwatched).await?;
        let mut words = (0..bytes.len() as u32)
            .step_by(4)
            .map(|offset| (address + offset).word())
            .take_while(|word| word.is_executable());
        self.run.edited |= words.any(|word| self.image.site(word) == crate::image::Site::Instruction);
        Ok(pbrk::write_bytes(&mut self.link, address, bytes).await?)
    }

    async fn describe(&mut self, context: Context) -> Result<ThreadInfo> {
        let pc = self.pc(context).await?;
        let halt = self.halt(context).cloned();
        if halt.as_ref().is_some_and(|halt| halt.cause == Cause::Fault) && self.run.exit.is_none() {
            self.has_completed(context).await?;
        }
        let exiting = halt.as_ref().is_some_and(|halt| halt.cause == Cause::Trap(host_call::TRAP))
            && self.register(context, Register::M(0)).await? == host_call::EXIT;
        let at_breakpoint = halt
            .as_ref()
            .filter(|halt| halt.cause == Cause::Breakpoint)
            .and_then(|halt| self.shared.table.at(self.tile(), halt.pc?).next());
        let state = match (&halt, self.link.state(context), self.run.exit) {
            _ if exiting => ThreadState::Finished(self.register(context, Register::M(1)).await?),
            (_, _, Some(status)) if context.is_supervisor() => ThreadState::Finished(status),
            (Some(halt), ..) => ThreadState::Stopped(match at_breakpoint {
                Some(breakpoint) => {
                    Reason::Breakpoint { id: breakpoint.id, hardware: breakpoint.spec.kind == BreakpointKind::Hardware }
                }
                None => self.plain_reason(context, halt),
            }),
            (_, State::Idle, _) if context.is_supervisor() => ThreadState::Waiting,
            (_, State::Idle, _) => ThreadState::Inactive,
            _ if context.is_supervisor()
                && (self.link.status.contexts(State::Idle) & ContextSet::WORKERS).is_empty() =>
            {
                ThreadState::Suspended
            }
            _ => ThreadState::Running,
        };
        Ok(ThreadInfo {
            thread: self.thread(context),
            state,
            pc,
            exception: halt.as_ref().and_then(|halt| halt.exception),
            owner: halt.map(|halt| halt.owner()),
        })
    }
}

impl Session {
    /// Does `job` for each item, with the items of different tiles in shared batches.
    fn each<I, T>(
        &mut self,
        items: &[I],
        tile_of: impl Fn(&I) -> Tile,
        operation: &'static str,
        job: impl AsyncFn(&mut Work<'_>, &I) -> Result<T>,
    ) -> Vec<Result<T>> {
        let mut positions = BTreeMap::<Tile, Vec<usize>>::new();
        for (position, item) in items.iter().enumerate() {
            positions.entry(tile_of(item)).or_default().push(position);
        }
        let tiles: TileSet = positions.keys().copied().collect();
        let by_tile = self.on_tiles(&tiles.intersection(&self.tiles), operation, async |work| {
            let mut results = Vec::new();
            for &position in &positions[&work.tile()] {
                let result = job(work, &items[position]).await;
                results.push(work.contain(result)?);
            }
            Ok(results.into_iter())
        });
        let mut by_tile: BTreeMap<_, _> = by_tile.into_iter().collect();
        let take = |item: &I| match by_tile.get_mut(&tile_of(item)) {
            Some(Ok(results)) => results.next().unwrap_or(Err(SessionError::NoTiles)),
            Some(Err(error)) => Err(error.clone()),
            None => Err(SessionError::NotDebugged { tile: tile_of(item), debugged: self.tiles.to_string() }),
        };
        items.iter().map(take).collect()
    }

    fn each_thread<T>(
        &mut self,
        threads: &[Thread],
        operation: &'static str,
        job: impl AsyncFn(&mut Work<'_>, Context) -> Result<T>,
    ) -> Vec<Result<T>> {
        self.each(
            threads,
            |thread| thread.tile,
            operation,
            async |work, thread| {
                work.look().await?;
                job(work, thread.context).await
            },
        )
    }

    /// What one context is doing.
    pub fn thread(&mut self, thread: Thread) -> Result<ThreadInfo> {
        self.on_tile(thread.tile, "examine a context", async |work| {
            work.look().await?;
            work.describe(thread.context).await
        })
    }

    /// What each of these contexts is doing.
    pub fn threads(&mut self, threads: &[Thread]) -> Vec<Result<ThreadInfo>> {
        self.each_thread(threads, "examine a context", async |work, context| work.describe(context).await)
    }

    /// Whose stop a context is in; none if it is not stopped. It holds nothing.
    pub fn owner_of_stop(&mut self, thread: Thread) -> Result<Option<Owner>> {
        self.looking(|session| {
            session.on_tile(thread.tile, "examine a stop", async |work| {
                work.identify(thread.context.into()).await?;
                Ok(work.halt(thread.context).map(|halt| halt.owner()))
            })
        })
    }

    /// One register.
    pub fn register(&mut self, thread: Thread, register: Register) -> Result<u32> {
        self.on_tile(thread.tile, "read a register", async |work| {
            work.look().await?;
            work.register(thread.context, register).await
        })
    }

    /// Any registers of any contexts. Each may be unavailable by itself.
    pub fn registers(&mut self, wanted: &[(Thread, Register)]) -> Vec<Result<u32>> {
        self.each(
            wanted,
            |(thread, _)| thread.tile,
            "read a register",
            async |work, &(thread, register)| {
                work.look().await?;
                work.register(thread.context, register).await
            },
        )
    }

    /// Several registers of one context; none for each that is unavailable.
    pub fn available_registers<const N: usize>(
        &mut self,
        thread: Thread,
        registers: [Register; N],
    ) -> Result<[Option<u32>; N]> {
        self.on_tile(thread.tile, "read a register", async |work| {
            work.look().await?;
            let mut values = [None; N];
            for (value, register) in values.iter_mut().zip(registers) {
                *value = super::error::if_available(work.register(thread.context, register).await)?;
            }
            Ok(values)
        })
    }

    /// Changes a register, the PC included.
    pub fn write_register(&mut self, thread: Thread, register: Register, value: u32) -> Result<()> {
        if register == Register::PC && !Address(value).is_executable() {
            return Err(SessionError::NotExecutable(Address(value)));
        }
        self.changes_made += 1;
        self.on_tile(thread.tile, "write a register", async |work| {
            work.look().await?;
            work.identify(thread.context.into()).await?;
            work.link.last_context = Some(thread.context);
            match register {
                _ if work.is_inactive(thread.context) => Err(Fault::Inactive.into()),
                Register::PC => work.jump(thread.context, Address(value)).await,
                _ => Ok(work.link.write_register(thread.context, register, value).await?),
            }
        })
    }

    /// Reads memory at any alignment, as the program would find it with no breakpoints.
    pub fn read_memory(&mut self, tile: Tile, address: Address, bytes: &mut [u8]) -> Result<()> {
        check_range(address, bytes.len())?;
        self.on_tile(tile, "read memory", async |work| {
            work.look().await?;
            work.read(address, bytes).await
        })
    }

    /// Reads a list of (tile, address, bytes), with all tiles in shared batches.
    pub fn read_scattered(&mut self, ranges: &[(Tile, Address, usize)]) -> Vec<Result<Vec<u8>>> {
        self.each(
            ranges,
            |range| range.0,
            "read memory",
            async |work, &(_, address, count)| {
                check_range(address, count)?;
                work.look().await?;
                let mut bytes = vec![0; count];
                work.read(address, &mut bytes).await.map(|()| bytes)
            },
        )
    }

    /// Writes memory at any alignment. A breakpoint there stays.
    pub fn write_memory(&mut self, tile: Tile, address: Address, bytes: &[u8]) -> Result<()> {
        self.on_tile(tile, "write memory", async |work| work.write(address, bytes).await)
    }

    /// Writes a list of (tile, address, bytes). If any is out of range, none is written.
    pub fn write_scattered(&mut self, ranges: &[(Tile, Address, &[u8])]) -> Result<()> {
        ranges.iter().try_for_each(|&(_, address, bytes)| check_range(address, bytes.len()))?;
        self.check_tiles(&ranges.iter().map(|range| range.0).collect())?;
        self.each(
            ranges,
            |range| range.0,
            "write memory",
            async |work, &(_, address, bytes)| work.write(address, bytes).await,
        )
        .into_iter()
        .collect()
    }

    /// The value of an expression in each of these contexts. One that reads nothing holds nothing.
    pub fn evaluate(&mut self, threads: &[Thread], expression: &Expr) -> Vec<Result<u64>> {
        self.each(
            threads,
            |thread| thread.tile,
            "evaluate an expression",
            async |work, thread| {
                if expression.reads_chip() {
                    work.look().await?;
                }
                if expression.reads_exception() {
                    work.identify(thread.context.into()).await?;
                }
                expression.evaluate(&mut View { work, context: thread.context }).await
            },
        )
    }

    /// The call stack of each of these contexts. An inactive worker's is unavailable.
    pub fn backtraces(&mut self, threads: &[Thread]) -> Vec<Result<Backtrace>> {
        self.shared.program.analyse(&threads.iter().map(|thread| thread.tile).collect());
        self.each_thread(threads, "unwind the stack", async |work, context| {
            let pc = work.register(context, Register::PC).await?;
            work.backtrace(context, Address(pc)).await
        })
    }
}
