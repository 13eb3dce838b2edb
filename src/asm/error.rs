use crate::image::ImageError;
use crate::text::printable;
use std::fmt;
use std::path::PathBuf;

/// Why a program could not be made. It prints as one or more lines that are safe to show on a terminal.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// A file could not be read.
    #[error("cannot read {}: {cause}", printable(&path.to_string_lossy()))]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A mistake in assembly source.
    #[error(transparent)]
    Source(#[from] Box<SourceError>),
    /// The C preprocessor refused a source, or could not be run.
    #[error("{0}")]
    Preprocess(Complaint),
    /// A file is not a usable object.
    #[error("{0}")]
    Object(Complaint),
    /// The files do not fit together, or do not fit in a tile.
    #[error("{0}")]
    Link(Complaint),
    /// `--entry` or one of its values is wrong.
    #[error("{0}")]
    Entry(Complaint),
    /// A single instruction is wrong.
    #[error("{0}")]
    Instruction(Complaint),
    /// A linked ELF file or a package is not usable.
    #[error(transparent)]
    Image(#[from] ImageError),
}

impl LoadError {
    /// The next thing to try.
    pub fn hint(&self) -> Option<String> {
        let complaint = match self {
            Self::Read { .. } => return None,
            Self::Image(error) => return error.hint(),
            Self::Source(error) => &error.complaint,
            Self::Preprocess(it) | Self::Object(it) | Self::Link(it) | Self::Entry(it) | Self::Instruction(it) => it,
        };
        complaint.hint.as_deref().map(|hint| printable(hint).into())
    }
}

/// What is wrong, and what to try. It prints without its hint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Complaint {
    /// What is wrong.
    pub message: String,
    /// Further lines that show it.
    pub details: Vec<String>,
    /// What to try.
    pub hint: Option<String>,
}

impl Complaint {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Suggests the candidate that `typed` was probably a slip for.
    pub(super) fn suggest<T: AsRef<str>>(self, typed: &str, candidates: impl IntoIterator<Item = T>) -> Self {
        match crate::text::nearest(typed, candidates) {
            Some(name) => self.hint(format!("did you mean {}?", name.as_ref())),
            None => self,
        }
    }

    /// Blames this byte of a statement.
    pub(super) fn at(self, offset: usize) -> Problem {
        Problem { offset, complaint: Box::new(self) }
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST_LINE: usize = 1000;
        for (index, line) in [&self.message].into_iter().chain(&self.details).enumerate() {
            let shown = &line[..line.floor_char_boundary(LONGEST_LINE)];
            let (before, after) = (if index > 0 { "\n" } else { "" }, if shown == line { "" } else { "..." });
            write!(f, "{before}{}{after}", printable(shown))?;
        }
        Ok(())
    }
}

/// A complaint about one statement, whose place in a file is not attached yet.
#[derive(Debug)]
pub(super) struct Problem {
    pub offset: usize,
    pub complaint: Box<Complaint>,
}

impl Problem {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Complaint::new(message).at(offset)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.complaint.hint(hint).at(self.offset)
    }
}

/// A mistake in assembly source. It prints its place, the line, and a caret under the mistake.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}:{column}: {complaint}", printable(&file.to_string_lossy()))]
pub struct SourceError {
    /// The file, as it was named.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: u32,
    /// The character in the line, from 1.
    pub column: u32,
    /// What is wrong.
    pub complaint: Complaint,
}
