//! GDB's breakpoints. It takes them all out at every stop and puts them back at the next resume,
//! so they are only withdrawn, and the chip sees just the net change.

use super::carrier::Slot;
use super::debuggee::Debuggee;
use crate::arch::{Address, Tile, TileSet};
use crate::expr::Expr;
use crate::session::{BreakpointId, BreakpointKind, BreakpointSpec, Location, SessionError};
use std::collections::BTreeMap;

const MOST_INSERTED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Software,
    Hardware,
    Watch(u32),
    /// `rwatch` or `awatch`.
    WatchLoads,
}

enum Entry {
    Set(BreakpointId),
    /// At an address where no instruction starts: GDB's x86 habits put it there, and it is never planted.
    Phantom,
    /// GDB shows no reason for a failed insertion, so the next resume is refused with this one.
    Refused(String),
}

#[derive(Default)]
pub struct Inserted {
    entries: BTreeMap<(Kind, u32), Entry>,
    /// The conditions that came with the packet being served.
    pub conditions: Vec<Expr>,
    /// The tile of each watchpoint. GDB keeps one old value, so a watchpoint must stay on one tile.
    watched: BTreeMap<u32, Tile>,
}

impl Inserted {
    pub fn has(&self, kind: Kind, address: u32) -> bool {
        self.entries.contains_key(&(kind, address))
    }

    pub fn has_on_code(&self, address: u32) -> bool {
        self.has(Kind::Software, address) || self.has(Kind::Hardware, address)
    }

    pub fn owns(&self, id: BreakpointId) -> bool {
        self.entries.values().any(|entry| matches!(entry, Entry::Set(own) if *own == id))
    }

    /// Why the program must not be resumed, if it must not.
    pub fn on_resume(&mut self) -> Option<String> {
        let entries = &self.entries;
        self.watched
            .retain(|address, _| entries.keys().any(|key| matches!(key, (Kind::Watch(_), at) if at == address)));
        let reason =
            entries.values().find_map(|entry| if let Entry::Refused(reason) = entry { Some(reason) } else { None })?;
        Some(format!("Cannot insert breakpoint, so nothing has run.\nerror: {reason}"))
    }

    /// Takes the conditions off the end of a `Z` packet: `;Xlength,bytecode` for each. If any cannot
    /// be run here there are none, and GDB, which checks them itself, sees every hit.
    pub fn take_conditions<'p>(&mut self, packet: &'p [u8]) -> &'p [u8] {
        let (head, tail) = packet.split_at(memchr::memchr(b';', packet).unwrap_or(packet.len()));
        let parse = |condition: &[u8]| {
            let code = hex::decode(condition.splitn(2, |&byte| byte == b',').nth(1)?).ok()?;
            Expr::from_agent_bytecode(&code, &|number| {
                Some(Slot(number.into())).filter(|slot| !slot.is_converted())?.mirrors()
            })
            .ok()
        };
        let conditions = tail.split(|byte| b";X".contains(byte)).filter(|condition| !condition.is_empty());
        self.conditions = conditions.map(parse).collect::<Option<_>>().unwrap_or_default();
        head
    }
}

pub fn with_hint(error: &SessionError) -> String {
    error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}\nhint: {hint}"))
}

impl Debuggee {
    /// GDB's addresses come from the symbols on show, and mean nothing where the code is other code.
    fn tiles_sharing(&self, address: Address) -> TileSet {
        let (program, shown) = (self.session.program(), self.files.image());
        let code = |image: &crate::image::Image| {
            (image.word(address), image.symbol_at(address).map(|(symbol, offset)| (symbol.name.clone(), offset)))
        };
        let wanted = code(shown);
        let shares = |image: &crate::image::Image| std::ptr::eq(image, shown) || code(image) == wanted;
        self.session.tiles().iter().filter(|&tile| shares(program.image(tile))).collect()
    }

    pub fn insert(&mut self, kind: Kind, at: u32) -> bool {
        self.remove(kind, at);
        let address = Address(at);
        let mut spec = BreakpointSpec::at(Location::Code(address));
        (spec.hidden, spec.conditions) = (true, std::mem::take(&mut self.inserted.conditions));
        match kind {
            _ if self.inserted.entries.len() >= MOST_INSERTED => return false,
            Kind::Software if address != address.word() && address.holds(1) && self.expects_phantom(address) => {
                return self.inserted.entries.insert((kind, at), Entry::Phantom).is_none();
            }
            Kind::WatchLoads => {
                let reason = "a tile can watch only stores\nhint: use `watch`".into();
                return self.files.were_read
                    && self.inserted.entries.insert((kind, at), Entry::Refused(reason)).is_none();
            }
            Kind::Software => spec.tiles = Some(self.tiles_sharing(address)),
            Kind::Hardware => (spec.kind, spec.tiles) = (BreakpointKind::Hardware, Some(self.tiles_sharing(address))),
            Kind::Watch(bytes) => {
                // GDB has just read the old value, through the thread that the user chose.
                let read = self.last_read.as_ref().filter(|(_, range)| range.contains(&at)).map(|(tile, _)| *tile);
                let tile = *self.inserted.watched.entry(at).or_insert(read.unwrap_or(self.session.focus().tile));
                (spec.kind, spec.tiles) = (BreakpointKind::Watch(bytes), Some(tile.into()));
            }
        }
        let entry = match self.session.add_breakpoint(spec) {
            Ok(id) => Entry::Set(id),
            Err(error) => {
                // For a bad address or a second watchpoint, GDB's own words are right.
                let is_plain = matches!(
                    error,
                    SessionError::NotExecutable(_)
                        | SessionError::OutsideMemory { .. }
                        | SessionError::ChannelInUse { .. }
                );
                if is_plain || !self.files.were_read {
                    tracing::warn!("{}", with_hint(&error));
                    return false;
                }
                Entry::Refused(with_hint(&error))
            }
        };
        self.inserted.entries.insert((kind, at), entry);
        true
    }

    /// GDB breaks one byte past an instruction that it takes for `int3`, and on the stack when it
    /// calls a function. Any other odd address is a user's mistake, if the client has symbols.
    fn expects_phantom(&self, address: Address) -> bool {
        !self.files.were_read
            || self.jumped.is_some()
            || !self.calls.is_empty()
            || self.shown_pc.is_some_and(|shown| shown.pc == address.0)
    }

    pub fn remove(&mut self, kind: Kind, at: u32) {
        if let Some(Entry::Set(id)) = self.inserted.entries.remove(&(kind, at)) {
            self.session.withdraw_breakpoint(id);
        }
    }
}
