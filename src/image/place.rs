use super::Image;
use crate::arch::Address;
use crate::text::printable;
use serde::Serialize;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// An address with its names. It prints as `0x4c064 in total+0xc at sum.s:12`, safe for a terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    /// The address.
    pub address: Address,
    /// The function, object or range that it lies in.
    pub function: Option<Arc<str>>,
    /// How far into that it is.
    pub offset: u32,
    /// The source file.
    pub file: Option<Arc<Path>>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Place {
    /// `address`, under the names of `site`: a return address belongs to the call before it.
    pub fn new(image: &Image, address: Address, site: Address) -> Self {
        let symbol = image.symbol_at(site).map(|(symbol, _)| symbol);
        let (file, line) = image.line_at(site).map(|line| (line.file, line.number)).unzip();
        let offset = symbol.map_or(0, |symbol| address - symbol.address);
        Self { address, function: symbol.map(|symbol| symbol.name.clone()), offset, file, line }
    }

    /// `total+0xc`, if the address has a symbol.
    pub fn symbol(&self) -> Option<String> {
        let name = printable(self.function.as_ref()?);
        Some(if self.offset == 0 { name.into() } else { format!("{name}+{:#x}", self.offset) })
    }

    /// `sum.s:12`, if the address has a line.
    pub fn source(&self) -> Option<String> {
        let name = self.file.as_ref()?.file_name()?.to_string_lossy();
        Some(format!("{}:{}", printable(&name), self.line?))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = self.symbol().map_or(String::new(), |symbol| format!(" in {symbol}"));
        let source = self.source().map_or(String::new(), |source| format!(" at {source}"));
        f.pad(&format!("{}{symbol}{source}", self.address))
    }
}
