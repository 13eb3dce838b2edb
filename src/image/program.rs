use super::{Binding, Image, ImageError, elf, map, objects, package};
use crate::arch::{Tile, TileSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What every tile of a chip holds. The default has no code and no symbols.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(super) files: Vec<ProgramFile>,
    /// The image of each tile that `images` does not reach.
    pub(super) common: Arc<Image>,
    /// By logical tile; empty while all tiles are alike.
    pub(super) images: Vec<Arc<Image>>,
    pub(super) own_tiles: Option<TileSet>,
    pub(super) bindings: Vec<Binding>,
    pub(super) notices: Vec<String>,
}

/// One of the files that a program was made from. A core file keeps them, to have its symbols.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramFile {
    path: PathBuf,
    role: Role,
    bytes: Arc<[u8]>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Role {
    Program,
    Symbols,
    Map,
}

impl Program {
    /// Reads a linked ELF file or an `.ipuexe` package. `path` only names it in messages.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, ImageError> {
        Self::from_files(&[ProgramFile { path: path.into(), role: Role::Program, bytes: bytes.into() }])
    }

    /// Adds the symbols and DWARF of an ELF file that is linked at this program's addresses.
    pub fn add_symbols(&mut self, bytes: &[u8], path: &Path) -> Result<(), ImageError> {
        self.add(ProgramFile { path: path.into(), role: Role::Symbols, bytes: bytes.into() })
    }

    /// Adds the named ranges of a JSON map.
    pub fn add_map(&mut self, bytes: &[u8], path: &Path) -> Result<(), ImageError> {
        self.add(ProgramFile { path: path.into(), role: Role::Map, bytes: bytes.into() })
    }

    /// All that it was made from.
    pub fn files(&self) -> &[ProgramFile] {
        &self.files
    }

    /// Makes a program again from its [`files`](Self::files).
    pub fn from_files(files: &[ProgramFile]) -> Result<Self, ImageError> {
        let mut program = Self::default();
        files.iter().try_for_each(|file| program.add(file.clone()))?;
        Ok(program)
    }

    fn add(&mut self, file: ProgramFile) -> Result<(), ImageError> {
        let added = match file.role {
            Role::Program if file.bytes.starts_with(&object::elf::ELFMAG) => {
                elf::parse(&file.bytes).map(|new| *self = new)
            }
            Role::Program => package::parse(&file.bytes).map(|new| *self = new),
            Role::Symbols => objects::add_symbols(self, &file.bytes),
            Role::Map => map::apply(self, &file.bytes),
        };
        added.map_err(|defect| defect.of(&file.path))?;
        self.files.push(file);
        Ok(())
    }

    /// Adds to [`notices`](Self::notices).
    pub fn add_notice(&mut self, notice: String) {
        self.notices.push(notice);
    }

    /// The file that it came from; empty for the default.
    pub fn path(&self) -> &Path {
        self.files.first().map_or(Path::new(""), |file| &file.path)
    }

    /// The tiles of a package. Any other program suits every tile.
    pub fn own_tiles(&self) -> Option<TileSet> {
        self.own_tiles.clone()
    }

    /// What a tile holds. Equal tiles share one image, and a tile outside a package has an empty one.
    pub fn image(&self, tile: Tile) -> &Arc<Image> {
        self.images.get(tile.index()).unwrap_or(&self.common)
    }

    /// Studies the code of many tiles on all cores. Otherwise each image does so when first asked about its flow.
    pub fn analyse(&self, tiles: &TileSet) {
        let mut waiting: Vec<&Image> = tiles.iter().map(|tile| &**self.image(tile)).collect();
        waiting.retain(|image| image.analysis.get().is_none());
        waiting.sort_by_key(|image| Arc::as_ptr(&image.analysis));
        waiting.dedup_by(|one, other| one.has_same_code(other));
        if waiting.len() > 1 {
            waiting.par_iter().for_each(|image| _ = image.analysis());
        }
    }

    /// A package's inputs, outputs and weights.
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// What the user should hear once about a file that loaded all the same.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
