//! The breakpoints that users have asked for.

use super::{Result, Session, SessionError};
use crate::arch::{Address, Tile, TileSet};
use crate::expr::Expr;
use crate::image::Image;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::{fmt, ops::Range};

/// A breakpoint's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct BreakpointId(pub u32);

impl BreakpointId {
    /// A front end's own breakpoints are numbered from here, so that the user's run 1, 2, 3.
    const FIRST_HIDDEN: u32 = 1 << 31;
}

impl fmt::Display for BreakpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where to break. It may mean another address on each tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An address, whatever the tile holds there.
    Address(Address),
    /// An address taken from the program, so the tile must hold the program's code there.
    Code(Address),
    /// A symbol's address. For a patched breakpoint, also its overloads and inlined copies.
    Symbol(String),
    /// The first code of a source line, or of the next line that has code.
    Line {
        /// The file's name, or the end of its path.
        file: String,
        /// The line, from 1.
        line: u32,
    },
    /// Just before every barrier: the stop from which a whole chip resumes safely.
    Barriers,
}

/// How a breakpoint is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakpointKind {
    /// By patching in a `trap` with this number, 0 or 1.
    Patched(u32),
    /// By the tile's one hardware breakpoint.
    Hardware,
    /// By the tile's one store watchpoint, on this many bytes.
    Watch(u32),
}

impl BreakpointKind {
    pub(crate) fn noun(self) -> &'static str {
        if matches!(self, Self::Watch(_)) { "watchpoint" } else { "breakpoint" }
    }
}

/// A breakpoint to be set.
#[derive(Clone)]
#[non_exhaustive]
pub struct BreakpointSpec {
    /// Where.
    pub location: Location,
    /// How.
    pub kind: BreakpointKind,
    /// On which tiles; none means all that are being debugged.
    pub tiles: Option<TileSet>,
    /// If there are any, a hit counts only when one of them is not 0.
    pub conditions: Vec<Expr>,
    /// If there are any, a hit prints their values and goes on.
    pub prints: Vec<Expr>,
    /// Whether its first stop deletes it.
    pub temporary: bool,
    /// Whether it is a front end's own, which is left out of the list.
    pub hidden: bool,
}

impl BreakpointSpec {
    /// A plain breakpoint on every tile, patched with `trap 0`.
    pub fn at(location: Location) -> Self {
        Self {
            location,
            kind: BreakpointKind::Patched(0),
            tiles: None,
            conditions: Vec::new(),
            prints: Vec::new(),
            temporary: false,
            hidden: false,
        }
    }

    /// A watchpoint on every tile.
    pub fn watching(address: Address, bytes: u32) -> Self {
        Self { kind: BreakpointKind::Watch(bytes), ..Self::at(Location::Address(address)) }
    }
}

/// A breakpoint that is set.
pub struct Breakpoint {
    /// Its number.
    pub id: BreakpointId,
    /// What was asked for.
    pub spec: BreakpointSpec,
    /// Each of its addresses, with the tiles that have it there.
    pub sites: BTreeMap<Address, TileSet>,
    /// Whether it is in effect.
    pub enabled: bool,
    pub(super) hits: Cell<u64>,
    pub(super) ignore: Cell<u64>,
    /// Whether it has caused a stop.
    pub(super) spent: Cell<bool>,
}

impl Breakpoint {
    /// How often it has been reached with its condition true.
    pub fn hits(&self) -> u64 {
        self.hits.get()
    }

    /// How many more hits it lets pass.
    pub fn ignore_count(&self) -> u64 {
        self.ignore.get()
    }

    /// The tiles that it covers.
    pub fn tiles(&self) -> TileSet {
        self.sites.values().fold(TileSet::default(), |all, tiles| all.union(tiles))
    }

    pub(super) fn addresses(&self, tile: Tile) -> impl Iterator<Item = Address> {
        self.sites.iter().filter(move |(_, tiles)| tiles.contains(tile)).map(|(&address, _)| address)
    }

    pub(super) fn watched(&self, tile: Tile) -> Option<Range<Address>> {
        let BreakpointKind::Watch(bytes) = self.spec.kind else { return None };
        self.addresses(tile).next().map(|address| address..address + bytes)
    }
}

#[derive(Default)]
pub(super) struct Table {
    all: Vec<Breakpoint>,
    issued: [u32; 2],
    /// Changes whenever the patches or channels that it calls for may have.
    pub version: u64,
}

impl Table {
    pub fn enabled(&self) -> impl Iterator<Item = &Breakpoint> {
        self.all.iter().filter(|breakpoint| breakpoint.enabled)
    }

    /// The breakpoints on the instruction at `address`.
    pub fn at(&self, tile: Tile, address: Address) -> impl Iterator<Item = &Breakpoint> {
        let on_code = self.enabled().filter(|breakpoint| !matches!(breakpoint.spec.kind, BreakpointKind::Watch(_)));
        on_code.filter(move |breakpoint| breakpoint.sites.get(&address).is_some_and(|tiles| tiles.contains(tile)))
    }

    pub fn watchpoint(&self, tile: Tile) -> Option<(&Breakpoint, Range<Address>)> {
        self.enabled().find_map(|breakpoint| Some((breakpoint, breakpoint.watched(tile)?)))
    }

    pub fn add(&mut self, spec: BreakpointSpec, sites: BTreeMap<Address, TileSet>) -> BreakpointId {
        let issued = &mut self.issued[usize::from(spec.hidden)];
        *issued = *issued % (BreakpointId::FIRST_HIDDEN - 1) + 1;
        let id = BreakpointId(*issued + if spec.hidden { BreakpointId::FIRST_HIDDEN } else { 0 });
        self.all.push(Breakpoint {
            id,
            spec,
            sites,
            enabled: true,
            hits: Cell::new(0),
            ignore: Cell::new(0),
            spent: Cell::new(false),
        });
        self.version += 1;
        id
    }

    pub fn get_mut(&mut self, id: BreakpointId) -> Result<&mut Breakpoint> {
        self.version += 1;
        self.all.iter_mut().find(|breakpoint| breakpoint.id == id).ok_or(SessionError::NoBreakpoint(id))
    }

    pub fn clear(&mut self) {
        *self = Self { version: self.version + 1, ..Self::default() };
    }

    pub fn retain(&mut self, keep: impl FnMut(&Breakpoint) -> bool) {
        let before = self.all.len();
        self.all.retain(keep);
        self.version += u64::from(self.all.len() != before);
    }
}

pub(super) fn address_of(image: &Image, name: &str) -> Result<Address> {
    image.address_of(name).ok_or_else(|| SessionError::NoSymbol {
        name: name.into(),
        nearest: crate::text::nearest(name, image.symbols().map(|symbol| &*symbol.name)).map(String::from),
    })
}

impl Location {
    fn addresses(&self, image: &Image) -> Result<Vec<Address>> {
        Ok(match self {
            Self::Address(address) | Self::Code(address) => vec![*address],
            Self::Symbol(name) => vec![address_of(image, name)?],
            Self::Line { file, line } => image.addresses_of_line(file, *line)?,
            Self::Barriers => image.barriers().to_vec(),
        })
    }
}

impl Session {
    /// What `location` means on each of `tiles`. Tiles whose program lacks it are left out.
    pub fn resolve(&self, location: &Location, tiles: &TileSet) -> Result<BTreeMap<Address, TileSet>> {
        self.sites(location, tiles, false)
    }

    pub(super) fn sites(
        &self,
        location: &Location,
        tiles: &TileSet,
        every_copy: bool,
    ) -> Result<BTreeMap<Address, TileSet>> {
        let mut by_image: Vec<(&Image, TileSet)> = Vec::new();
        for tile in tiles.iter() {
            let image = self.shared.program.image(tile);
            let is_alike = |other: &Image| std::ptr::eq(other, &**image) || (every_copy && other.has_same_code(image));
            match by_image.last_mut().filter(|(last, _)| is_alike(last)) {
                Some((_, tiles)) => _ = tiles.insert(tile),
                None => by_image.push((image, tile.into())),
            }
        }
        let (mut sites, mut failure) = (BTreeMap::<Address, TileSet>::new(), None);
        for (image, tiles) in by_image {
            let addresses = match location {
                Location::Symbol(name)
                    if every_copy
                        && let starts = image.starts_of(name)
                        && !starts.is_empty() =>
                {
                    starts
                }
                // Looking for a near name is slow, and once is enough.
                Location::Symbol(name) if failure.is_some() && image.address_of(name).is_none() => continue,
                _ => location.addresses(image).map_err(|error| failure.get_or_insert(error)).unwrap_or_default(),
            };
            for address in addresses {
                let site = sites.entry(address).or_default();
                *site = site.union(&tiles);
            }
        }
        if sites.is_empty() {
            return Err(failure.unwrap_or(SessionError::NoSite("the program has no such code")));
        }
        Ok(sites)
    }

    /// The user's breakpoints, oldest first.
    pub fn breakpoints(&self) -> impl Iterator<Item = &Breakpoint> {
        self.shared.table.all.iter().filter(|breakpoint| !breakpoint.spec.hidden)
    }

    /// One breakpoint.
    pub fn breakpoint(&self, id: BreakpointId) -> Result<&Breakpoint> {
        self.shared.table.all.iter().find(|breakpoint| breakpoint.id == id).ok_or(SessionError::NoBreakpoint(id))
    }

    /// Lets the next `count` hits pass.
    pub fn set_ignore_count(&mut self, id: BreakpointId, count: u64) -> Result<()> {
        self.breakpoint(id).map(|breakpoint| breakpoint.ignore.set(count))
    }

    /// Replaces a breakpoint's conditions. With none, every hit counts.
    pub fn set_conditions(&mut self, id: BreakpointId, conditions: Vec<Expr>) -> Result<()> {
        self.check_symbols(&conditions, &self.breakpoint(id)?.tiles())?;
        self.shared.table.get_mut(id)?.spec.conditions = conditions;
        Ok(())
    }

    pub(super) fn check_symbols(&self, expressions: &[Expr], tiles: &TileSet) -> Result<()> {
        let mut names = expressions.iter().flat_map(Expr::symbols);
        names.try_for_each(|name| self.resolve(&Location::Symbol(name.into()), tiles).map(drop))
    }
}
