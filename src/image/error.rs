use crate::text::printable;
use std::path::PathBuf;

/// Why a program's file, or a question about it, was refused.
#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    /// A file that is no program, or a damaged one.
    #[error("cannot use {}: {}", printable(&path.to_string_lossy()), printable(cause))]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The program has no line table.
    #[error("the program has no line numbers")]
    NoLines,
    /// No code came from a source file of that name.
    #[error("the program has no source file named {:?}", name)]
    NoSuchFile {
        /// The name given.
        name: String,
        /// The names that it has.
        known: Vec<String>,
    },
    /// A line after the last that has code.
    #[error("{} has no code at or after line {line}: its last is on line {last}", printable(file))]
    PastLastLine {
        /// The file's name.
        file: String,
        /// The line asked for.
        line: u32,
        /// The last line with code.
        last: u32,
    },
    /// The ELF file for GDB could not be written.
    #[error("cannot translate the program for GDB: {0}")]
    Carrier(String),
}

impl ImageError {
    /// The next thing to try.
    pub fn hint(&self) -> Option<String> {
        const MOST_FILES: usize = 8;
        match self {
            Self::NoLines => Some("use a symbol or *ADDRESS, or add an object's lines with --symbols OBJECT".into()),
            Self::NoSuchFile { name, known } => Some(match crate::text::nearest(name, known) {
                Some(near) => format!("did you mean {}?", printable(near)),
                None => format!("it has {}", printable(&known[..known.len().min(MOST_FILES)].join(", "))),
            }),
            _ => None,
        }
    }
}

/// What is wrong with a file whose name the reader does not know.
#[derive(Debug)]
pub(super) struct Defect(pub String);

impl Defect {
    pub fn of(self, path: &std::path::Path) -> ImageError {
        ImageError::File { path: path.into(), cause: self.0 }
    }
}

/// Returns a [`Defect`] with a formatted cause.
macro_rules! refuse {
    ($($cause:tt)*) => { return Err($crate::image::error::Defect(format!($($cause)*))) };
}
pub(super) use refuse;
