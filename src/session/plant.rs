//! Making a tile's patches and channels what the breakpoints call for.

use super::breakpoint::Breakpoint;
use super::halt::trap_number;
use super::work::Work;
use super::{BreakpointId, BreakpointKind, BreakpointSpec, Location, Result, Session, SessionError};
use crate::arch::{Address, Context, Register, State, TileSet, csr};
use crate::pbrk::{self, Channels, LARGEST_WATCH};
use crate::tdi::Change;
use std::collections::BTreeMap;

/// Traps whose numbers are this far apart raise the same exception.
const SAME_EXCEPTION: u32 = 4;

impl Work<'_> {
    pub fn has_breakpoint(&self, address: Address) -> bool {
        self.shared.table.at(self.tile(), address).next().is_some()
    }

    /// Whether a context that is released at `address` would stop again at once.
    pub fn is_trapped(&self, address: Address) -> bool {
        pbrk::is_patched(&self.link, address) || self.run.channels.instruction == Some(address)
    }

    /// Whether a context that is stopped at a trap of ours might run through it when released, as
    /// a supervisor straight after an exchange may. It counts as having hit the trap already.
    pub fn may_miss_trap(&self, context: Context) -> bool {
        let at_risk = context.is_supervisor() && !self.link.bus.traits.traps_after_exchange;
        let pc = self.halt(context).and_then(|halt| halt.pc).filter(|&pc| at_risk && pbrk::is_patched(&self.link, pc));
        pc.is_some_and(|pc| self.rows().iter().any(|row| row.resume == pc))
    }

    pub fn has_used_channels(&self) -> bool {
        self.link.changes().any(|change| matches!(change, Change::Channels))
    }

    pub fn wanted_channels(&self) -> Channels {
        let (table, tile) = (&self.shared.table, self.tile());
        let hardware = table.enabled().filter(|breakpoint| breakpoint.spec.kind == BreakpointKind::Hardware);
        let store = table.watchpoint(tile).filter(|_| self.run.unwatched.is_none()).map(|(_, range)| range);
        Channels { instruction: hardware.flat_map(|breakpoint| breakpoint.addresses(tile)).next(), store }
    }

    /// The word wanted at each patched address.
    fn wanted_patches(&mut self) -> BTreeMap<Address, u32> {
        let (table, tile) = (&self.shared.table, self.tile());
        let lures = self.run.motion.iter().flat_map(|motion| &motion.lures);
        let mut wanted: BTreeMap<_, _> = lures.map(|&address| (address, pbrk::trap(0))).collect();
        if table.watchpoint(tile).is_some() {
            // A hit in a `rpt` body or an exchange would end the run, so each is passed unwatched.
            let repeats = self.image.repeats().iter().filter(|repeat| repeat.stores).map(|repeat| repeat.instruction);
            wanted
                .extend(repeats.chain(self.rows().iter().map(|row| row.sync)).map(|address| (address, pbrk::trap(0))));
        }
        for breakpoint in table.enabled() {
            if let BreakpointKind::Patched(number) = breakpoint.spec.kind {
                wanted.extend(breakpoint.addresses(tile).map(|address| (address, pbrk::trap(number))));
            }
        }
        if !self.link.bus.traits.traps_after_exchange && !wanted.is_empty() {
            // A trap straight after a row may be lost. The supervisor steps through the row
            // instead, and the trap is out until it has.
            let supervisor = Context::SUPERVISOR;
            let in_flight = self.link.state(supervisor) == State::Idle || self.run.stepping.contains(supervisor);
            for row in self.rows().iter().filter(|row| wanted.contains_key(&row.resume)).collect::<Vec<_>>() {
                wanted.entry(row.sync).or_insert(pbrk::trap(0));
                if in_flight {
                    wanted.remove(&row.resume);
                    self.run.stepping = self.run.stepping | supervisor;
                }
            }
        }
        for (&address, word) in &mut wanted {
            // A host tells a breakpoint from its checkpoint by the word, so they must differ.
            if self.shared.leave_traps && self.image.word(address) == Some(*word) {
                *word = pbrk::trap(trap_number(*word).unwrap_or(0) + SAME_EXCEPTION);
            }
        }
        for pc in self.at_checkpoints().iter().filter_map(|context| self.halt(context)?.pc) {
            wanted.remove(&pc);
        }
        wanted
    }

    pub async fn set_channels(&mut self, wanted: &Channels) -> Result<()> {
        if self.run.channels != *wanted {
            self.hold().await?;
            if !self.has_used_channels() {
                self.link.record(Change::Channels)?;
            }
            // Until this is through, the registers hold some mixture of the two settings.
            let mut known = std::mem::replace(&mut self.run.channels, Channels::UNKNOWN);
            known.set(&mut self.link, wanted).await?;
            self.run.channels = known;
        }
        Ok(())
    }

    /// Applies the net change since the last time, holding the tile only if there is one.
    pub async fn plant(&mut self) -> Result<()> {
        let channels = self.wanted_channels();
        self.set_channels(&channels).await?;
        if channels == Channels::default() && self.shared.table.watchpoint(self.tile()).is_none() {
            self.link.restore_csrs().await?;
        }
        if self.run.planted == Some(self.shared.table.version) || self.run.unloaded {
            return Ok(());
        }
        let differs =
            |work: &Self, address, word| work.run.doubtful || pbrk::planted(&work.link, address) != Some(word);
        let mut wanted = self.wanted_patches();
        if wanted.iter().any(|(&address, &word)| differs(self, address, word))
            || pbrk::patched_addresses(&self.link).any(|address| !wanted.contains_key(&address))
        {
            self.hold().await?;
            wanted = self.wanted_patches();
            let stale: Vec<_> =
                pbrk::patched_addresses(&self.link).filter(|address| !wanted.contains_key(address)).collect();
            for address in stale {
                pbrk::unpatch(&mut self.link, address).await?;
            }
            for (&address, &word) in &wanted {
                // A trap that the user did not ask for goes only where the program is as it was built.
                let unasked = !self.has_breakpoint(address)
                    && self.run.motion.as_ref().is_none_or(|motion| !motion.lures.contains(&address));
                if differs(self, address, word) && (!unasked || self.hazard_at(address, true).await?.is_none()) {
                    pbrk::patch(&mut self.link, address, word).await?;
                }
            }
        }
        self.run.doubtful = false;
        self.run.planted = (self.run.stepping | self.at_checkpoints()).is_empty().then_some(self.shared.table.version);
        Ok(())
    }

    /// A tile with no program waits with a PC that no program can have.
    pub async fn find_unloaded(&mut self) -> Result<bool> {
        if self.link.status.0 == 0 && self.shared.is_device && !self.run.unloaded {
            self.run.unloaded =
                self.link.mirror(Context::SUPERVISOR.into()).await?[0].is_some_and(|pc| !pc.is_executable());
        }
        Ok(self.run.unloaded)
    }

    /// Refuses what would harm the program or someone else's use of the hardware.
    async fn vet(&mut self, spec: &BreakpointSpec, sites: &BTreeMap<Address, TileSet>) -> Result<()> {
        let tile = self.tile();
        if self.find_unloaded().await? {
            return Ok(());
        }
        self.hold().await?;
        if let Some(channel) = channel_name(spec.kind).filter(|_| !self.has_used_channels())
            && self.link.read_register(Context::SUPERVISOR, Register::Csr(csr::DBG_CTL)).await? != 0
        {
            return Err(SessionError::ChannelInUse { tile, channel, by: None });
        }
        let on_code = !matches!(spec.kind, BreakpointKind::Watch(_));
        for (&address, _) in sites.iter().filter(|(_, tiles)| on_code && tiles.contains(tile)) {
            if let Some(hazard) = self.hazard_at(address, !matches!(spec.location, Location::Address(_))).await? {
                return Err(SessionError::Unsafe { address, tile, hazard });
            }
        }
        Ok(())
    }
}

fn channel_name(kind: BreakpointKind) -> Option<&'static str> {
    match kind {
        BreakpointKind::Patched(_) => None,
        BreakpointKind::Hardware => Some("hardware breakpoint"),
        BreakpointKind::Watch(_) => Some("watchpoint"),
    }
}

fn check_site(kind: BreakpointKind, address: Address) -> Result<()> {
    match kind {
        BreakpointKind::Watch(bytes) if !address.holds(bytes as usize) => {
            Err(SessionError::OutsideMemory { address, bytes: bytes as usize })
        }
        BreakpointKind::Watch(bytes) => {
            let fits = bytes > 0 && address.0 / LARGEST_WATCH == (address.0 + bytes - 1) / LARGEST_WATCH;
            fits.then_some(()).ok_or(SessionError::WatchTooWide { address, bytes, largest: LARGEST_WATCH })
        }
        BreakpointKind::Patched(2..) => Err(SessionError::NoSite("a breakpoint is patched with trap 0 or trap 1")),
        _ => address.is_executable().then_some(()).ok_or(SessionError::NotExecutable(address)),
    }
}

impl Session {
    fn check_channel(&self, kind: BreakpointKind, sites: &BTreeMap<Address, TileSet>) -> Result<()> {
        let Some(channel) = channel_name(kind) else { return Ok(()) };
        if !self.traits().supervisor_always_answers {
            return Err(SessionError::NeedsTrait(channel));
        }
        let rivals = self.shared.table.enabled().filter(|other| channel_name(other.spec.kind) == Some(channel));
        let mut taken: Vec<_> = rivals.flat_map(|other| &other.sites).collect();
        for site in sites {
            if let Some((tile, by)) =
                taken.iter().find_map(|(address, tiles)| Some((tiles.intersection(site.1).first()?, **address)))
            {
                return Err(SessionError::ChannelInUse { tile, channel, by: Some(by) });
            }
            taken.push(site);
        }
        Ok(())
    }

    /// Whether the tile still has this site from a breakpoint that was withdrawn a moment ago.
    fn is_in_place(&self, tile: crate::arch::Tile, kind: BreakpointKind, address: Address) -> bool {
        self.state(tile).is_some_and(|state| match kind {
            _ if state.run.unloaded => true,
            BreakpointKind::Patched(number) => pbrk::planted(&state.link, address) == Some(pbrk::trap(number)),
            BreakpointKind::Hardware => state.run.channels.instruction == Some(address),
            BreakpointKind::Watch(_) => {
                state.run.paused && state.link.changes().any(|change| change == Change::Channels)
            }
        })
    }

    /// Sets a breakpoint on all of its tiles or, if one refuses, on none. Running tiles are held
    /// only while it is planted.
    pub fn add_breakpoint(&mut self, spec: BreakpointSpec) -> Result<BreakpointId> {
        let tiles = spec.tiles.clone().unwrap_or_else(|| self.tiles.clone());
        self.check_tiles(&tiles)?;
        let sites = self.sites(&spec.location, &tiles, matches!(spec.kind, BreakpointKind::Patched(_)))?;
        sites.keys().try_for_each(|&address| check_site(spec.kind, address))?;
        self.check_symbols(&spec.conditions, &tiles)?;
        self.check_symbols(&spec.prints, &tiles)?;
        self.check_channel(spec.kind, &sites)?;
        let lacking = sites.iter().flat_map(|(&address, tiles)| tiles.iter().map(move |tile| (tile, address)));
        let lacking: TileSet = lacking
            .filter(|&(tile, address)| !self.is_in_place(tile, spec.kind, address))
            .map(|(tile, _)| tile)
            .collect();
        if lacking.is_empty() {
            return Ok(self.shared.table.add(spec, sites));
        }
        self.shared.program.analyse(&lacking);
        self.looking(|session| {
            session.on_every_tile(&lacking, "set a breakpoint", async |work| work.vet(&spec, &sites).await)?;
            let id = session.shared.table.add(spec, sites);
            let planted = session.plant(&lacking);
            if planted.is_err() {
                // The first failure is the one to report, and the journal keeps whatever stays.
                let _ = session.remove_breakpoint(id);
            }
            planted.map(|()| id)
        })
    }

    /// Finds out which of these tiles have no program.
    pub(super) fn find_unloaded(&mut self, tiles: &TileSet) -> Result<()> {
        let find = async |work: &mut Work<'_>| work.find_unloaded().await.map(drop);
        self.looking(|session| session.on_every_tile(tiles, "look for a program", find))
    }

    /// Brings the patches and channels of these tiles up to date, as after a reset.
    pub fn plant(&mut self, tiles: &TileSet) -> Result<()> {
        if self.is_in_the_past() {
            // A replay needs none.
            return Ok(());
        }
        self.looking(|session| session.on_every_tile(tiles, "update the breakpoints", async |work| work.plant().await))
    }

    /// Deletes a breakpoint, and takes it off the chip.
    pub fn remove_breakpoint(&mut self, id: BreakpointId) -> Result<()> {
        let tiles = self.breakpoint(id)?.tiles();
        self.withdraw_breakpoint(id);
        self.plant(&tiles)
    }

    /// Deletes a breakpoint, but leaves each tile alone until it is next resumed. Setting the same
    /// one again before then costs nothing.
    pub fn withdraw_breakpoint(&mut self, id: BreakpointId) {
        self.shared.table.retain(|breakpoint| breakpoint.id != id);
    }

    /// Turns a breakpoint off, or on again.
    pub fn enable_breakpoint(&mut self, id: BreakpointId, enabled: bool) -> Result<()> {
        let Breakpoint { spec, sites, enabled: was, .. } = self.breakpoint(id)?;
        let (spec, sites, tiles) = (spec.clone(), sites.clone(), self.breakpoint(id)?.tiles());
        let turning_on = enabled && !was;
        self.looking(|session| {
            if turning_on {
                session.check_channel(spec.kind, &sites)?;
                session.on_every_tile(&tiles, "set a breakpoint", async |work| work.vet(&spec, &sites).await)?;
            }
            session.shared.table.get_mut(id)?.enabled = enabled;
            session.plant(&tiles)
        })
    }
}
