//! The files that a user names: reading them, and telling what each is.

use super::error::LoadError;
use super::source::MOST_BYTES;
use object::read::elf::FileHeader;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Source,
    Object,
    /// A `.gp` file.
    Codelets,
    /// A linked ELF file, a package, or something that the image layer will name.
    Finished,
}

pub struct Input<'a> {
    pub path: &'a Path,
    contents: Box<dyn AsRef<[u8]>>,
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Result<Self, LoadError> {
        let file = File::open(path).map_err(unreadable(path))?;
        let contents: Box<dyn AsRef<[u8]>> = if file.metadata().map_err(unreadable(path))?.len() > MOST_BYTES as u64 {
            // SAFETY: the mapping is read-only and lasts only while the file is parsed.
            Box::new(unsafe { memmap2::Mmap::map(&file) }.map_err(unreadable(path))?)
        } else {
            Box::new(take(file, MOST_BYTES as u64).map_err(unreadable(path))?)
        };
        Ok(Self { path, contents })
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.contents).as_ref()
    }

    pub fn format(&self) -> Format {
        let start = &self.bytes()[..self.bytes().len().min(1024)];
        let extension = self.path.extension().unwrap_or_default().to_ascii_lowercase();
        let header = object::elf::FileHeader32::<object::LittleEndian>::parse(start);
        match extension.to_str() {
            _ if header.is_ok_and(|header| header.e_type(object::LittleEndian) == object::elf::ET_REL) => {
                Format::Object
            }
            _ if start.starts_with(&object::elf::ELFMAG) => Format::Finished,
            Some("gp") => Format::Codelets,
            Some("o" | "elf" | "ipuexe") => Format::Finished,
            _ if start.contains(&0) => Format::Finished,
            _ => Format::Source,
        }
    }

    pub fn text(&self) -> Result<std::borrow::Cow<'_, str>, LoadError> {
        if self.bytes().len() > MOST_BYTES {
            return Err(unreadable(self.path)(too_large(MOST_BYTES as u64)));
        }
        Ok(crate::text::decode(self.bytes()))
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> LoadError {
    |cause| LoadError::Read { path: path.into(), cause }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than {limit} bytes"))
}

/// All of a stream that may never end.
pub fn take(stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>, LoadError> {
    File::open(path).and_then(|file| take(file, limit)).map_err(unreadable(path))
}

pub fn read_text(path: &Path) -> Result<String, LoadError> {
    Ok(crate::text::decode(&read_at_most(path, MOST_BYTES as u64)?).into())
}
