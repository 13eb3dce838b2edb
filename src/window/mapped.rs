//! A card's configuration BAR, mapped into this process.
//!
//! A runtime may be using the card, so this only opens and maps: any ioctl could reset the card or take the
//! runtime's signals. A [`Port`](super::Port) can name nothing outside the debug registers.

use super::{Access, Window, WindowError, error::shown, wrappers::refuse_writes};
use crate::arch::bar;
use memmap2::{MmapOptions, MmapRaw};
use std::{fs::File, os::unix::fs::FileTypeExt, path::Path};

/// The window of a real `/dev/ipuN`, or of a plain file of the BAR's size.
#[derive(Debug)]
pub struct Mapped {
    bar: MmapRaw,
    writable: bool,
    /// The driver may tie the mapping to the open file.
    _device: File,
}

impl Mapped {
    /// Maps it for reading and writing.
    pub fn open(path: &Path) -> Result<Self, WindowError> {
        Self::map(path, true)
    }

    /// Maps it so that not even a fault of ours could write to it.
    pub fn observe(path: &Path) -> Result<Self, WindowError> {
        Self::map(path, false)
    }

    fn map(path: &Path, writable: bool) -> Result<Self, WindowError> {
        let metadata = path.metadata().map_err(|error| WindowError::opening(path, error))?;
        let not_a_device = |found: String| WindowError::NotADevice { path: shown(path), found };
        // A shorter file would fault when touched, and a longer one was surely named by mistake.
        if metadata.is_file() && metadata.len() != u64::from(bar::BYTES) {
            return Err(not_a_device(format!("a file of {} bytes", metadata.len())));
        }
        if !metadata.is_file() && !metadata.file_type().is_char_device() {
            return Err(not_a_device(if metadata.is_dir() { "a folder" } else { "a pipe or a disk" }.into()));
        }
        let device =
            File::options().read(true).write(writable).open(path).map_err(|error| WindowError::opening(path, error))?;
        let mut options = MmapOptions::new();
        options.len(bar::BYTES as usize);
        let bar = if writable { options.map_raw(&device) } else { options.map_raw_read_only(&device) }
            .map_err(|error| WindowError::io(format!("cannot map the registers of {}", shown(path)), error))?;
        Ok(Self { bar, writable, _device: device })
    }
}

impl Window for Mapped {
    fn transact(&mut self, accesses: &[Access], reads: &mut Vec<u32>) -> Result<(), WindowError> {
        if !self.writable {
            refuse_writes(accesses)?;
        }
        for &access in accesses {
            let register = self.bar.as_mut_ptr().wrapping_add(access.port().offset() as usize).cast::<u32>();
            // SAFETY: every port is an aligned word inside the BAR, all of which is mapped, and writable if we
            // get here with a write. The card needs whole 32-bit accesses in order, hence volatile.
            match access {
                Access::Read(_) => reads.push(u32::from_le(unsafe { register.read_volatile() })),
                Access::Write(_, value) => unsafe { register.write_volatile(value.to_le()) },
            }
        }
        Ok(())
    }
}
