//! GDB's threads: the seven contexts of each tile in view.

use super::debuggee::Debuggee;
use crate::arch::{Context, Thread, Tile};
use crate::session::{Result, ThreadInfo};
use gdbstub::common::Tid;
use std::fmt::Write;

/// How many tiles are in view at first.
pub const FIRST_VIEW: usize = 8;

pub fn tid_of(thread: Thread) -> Tid {
    Tid::MIN.saturating_add(thread.tile.index() * Context::COUNT + thread.context.index())
}

pub fn thread_of(tid: Tid) -> Option<Thread> {
    let number = u32::try_from(tid.get() - 1).ok()?;
    Some(Thread::new(Tile::new(number / Context::COUNT as u32)?, Context::new(number % Context::COUNT as u32)?))
}

/// The thread with this id, in hex.
pub fn thread_named(tid: &[u8]) -> Option<Thread> {
    thread_of(Tid::new(usize::from_str_radix(str::from_utf8(tid).ok()?, 16).ok()?)?)
}

impl Debuggee {
    pub fn listed(&self) -> impl Iterator<Item = Thread> + '_ {
        self.view.iter().flat_map(Thread::all_of)
    }

    /// Holds the tiles of `threads`, and says what each context is doing.
    pub fn states(&mut self, threads: &[Thread]) -> Vec<String> {
        let describe = |(thread, info): (&Thread, Result<ThreadInfo>)| match info {
            Ok(info) if self.files.shows_code_of(thread.tile) || info.pc.is_none() => info.state.to_string(),
            Ok(info) => format!("{}, in other code than these symbols describe", info.state),
            Err(error) => format!("unavailable: {error}"),
        };
        threads.iter().zip(self.session.threads(threads)).map(describe).collect()
    }

    /// The `qXfer:threads` document. GDB fetches it by itself after each stop, and then it names
    /// the threads and touches no tile. Any later fetch is a user looking, and has their states.
    pub fn thread_list(&mut self) -> String {
        let threads: Vec<_> = self.listed().collect();
        let states = if std::mem::take(&mut self.has_just_stopped) { Vec::new() } else { self.states(&threads) };
        let mut list = String::from("<threads>");
        for (index, &thread) in threads.iter().enumerate() {
            let state = states
                .get(index)
                .map_or(String::new(), |state| state.replace(|c: char| "<>&$#}*".contains(c) || c.is_control(), ""));
            let _ = write!(list, r#"<thread id="{:x}" name="{thread}">{state}</thread>"#, tid_of(thread));
        }
        list + "</threads>"
    }
}
