//! The files that GDB may fetch. All are generated: nothing here touches the host's file system.

use crate::arch::{Tile, TileSet};
use crate::image::{Image, Program, carrier};
use std::sync::Arc;

pub const SCRIPT: &str = include_str!("ipudbg.py");
pub const SCRIPT_PATH: &str = "/ipudbg/ipudbg.py";
const PROGRAM_PATH: &str = "/ipudbg/program.elf";
const STUB_PATH: &str = "/ipudbg/chip.elf";
const MOST_OPEN: usize = 64;

pub struct Files {
    program: Arc<Program>,
    /// The tile whose symbols GDB has, or is about to fetch.
    pub shown: Tile,
    /// Whether tiles differ in their code. Each one's file is then a library, so it can be swapped.
    pub swaps: bool,
    /// Whether GDB has read symbols from us, and not only from a file of its own.
    pub were_read: bool,
    /// Whether the client is a real GDB: it has asked for the library list or, lacking XML, offered symbols.
    pub was_asked: bool,
    translated: Option<(Tile, Arc<[u8]>)>,
    open: Vec<Option<Arc<[u8]>>>,
}

fn library_path(tile: Tile) -> String {
    format!("/ipudbg/tile{tile}.elf")
}

/// Copies the part of `whole` that GDB asks for, and returns its length.
pub fn copy_part(whole: &[u8], offset: u64, length: usize, into: &mut [u8]) -> usize {
    let rest = whole.get(offset as usize..).unwrap_or_default();
    let count = rest.len().min(length).min(into.len());
    into[..count].copy_from_slice(&rest[..count]);
    count
}

impl Files {
    pub fn new(program: Arc<Program>, shown: Tile) -> Self {
        Self { program, shown, swaps: false, were_read: false, was_asked: false, translated: None, open: Vec::new() }
    }

    pub fn image(&self) -> &Image {
        self.program.image(self.shown)
    }

    pub fn shows_code_of(&self, tile: Tile) -> bool {
        let image = self.program.image(tile);
        image.is_empty() || self.image().has_same_code(image)
    }

    pub fn must_swap_for(&self, tile: Tile) -> bool {
        self.swaps && !self.shows_code_of(tile)
    }

    /// Library lists are XML, so only a GDB that reads XML can swap.
    pub fn allow_swaps(&mut self, tiles: &TileSet) {
        self.swaps = !tiles.iter().all(|tile| self.shows_code_of(tile));
    }

    pub fn executable(&self) -> Option<&'static str> {
        (!self.image().is_empty()).then_some(if self.swaps { STUB_PATH } else { PROGRAM_PATH })
    }

    /// What a user whose GDB has loaded the IPU's own ELF file must do: GDB takes its DWARF for x86's.
    pub fn repair(&self) -> Option<String> {
        let path = self.executable().filter(|_| !self.were_read)?;
        Some(format!(
            "GDB was given a file of its own. Unless `ipudbg translate` made it, backtraces and variables will be wrong until you run: file target:{path}"
        ))
    }

    pub fn library_list(&self) -> String {
        // GDB prints the name of a library that it cannot load, and nothing else can speak at attach.
        let name =
            self.repair().map(|repair| format!("ipudbg: {repair}")).or(self.swaps.then(|| library_path(self.shown)));
        let library = name
            .map(|name| format!(r#"<library name="{name}"><segment address="{}"/></library>"#, carrier::FIRST_SEGMENT));
        format!("<library-list>{}</library-list>", library.unwrap_or_default())
    }

    fn contents(&mut self, path: &str) -> Option<Arc<[u8]>> {
        let tile = match path {
            SCRIPT_PATH => return Some(SCRIPT.as_bytes().into()),
            STUB_PATH => return Some(carrier::stub().into()),
            PROGRAM_PATH => self.shown,
            _ => Tile::all().find(|&tile| library_path(tile) == path)?,
        };
        if self.translated.as_ref().is_none_or(|(last, _)| *last != tile) {
            let bytes =
                carrier::translate(self.program.image(tile)).inspect_err(|error| tracing::error!("{error}")).ok()?;
            self.translated = Some((tile, bytes.into()));
        }
        self.translated.as_ref().map(|(_, bytes)| bytes.clone())
    }

    pub fn open(&mut self, path: &[u8]) -> Option<u32> {
        let path = str::from_utf8(path).ok()?;
        let slot =
            self.open.iter().position(Option::is_none).or(Some(self.open.len()).filter(|&count| count < MOST_OPEN))?;
        let contents = self.contents(path)?;
        self.were_read |= path != SCRIPT_PATH;
        self.open.resize(self.open.len().max(slot + 1), None);
        self.open[slot] = Some(contents);
        Some(slot as u32)
    }

    pub fn get(&self, descriptor: u32) -> Option<&[u8]> {
        self.open.get(descriptor as usize)?.as_deref()
    }

    pub fn close(&mut self, descriptor: u32) -> Option<()> {
        self.open.get_mut(descriptor as usize)?.take().map(drop)
    }
}
