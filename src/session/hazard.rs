//! The places where a stop would harm the program.

use super::Result;
use super::work::Work;
use crate::arch::Address;
use crate::exchange::{Code, RowSpan, rows_after};
use crate::image::Site;
use crate::isa::{Flow, Instruction, Issue, Lane, Op, disassemble};
use crate::pbrk;
use std::{fmt, ops::Range, sync::Arc};

/// The most bundles in a `rpt` body.
const LONGEST_BODY: u32 = 256;
/// How far back a `sync` is looked for, in code that the program does not describe.
const LONGEST_LEAD: u32 = 8;

/// The most `delay` instructions that follow one another in a row.
const LONGEST_PAUSE: u32 = 64;

/// Why a breakpoint cannot go at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hazard {
    /// The word there is data.
    Data(u32),
    /// It is the second word of the issue at this address.
    SecondWord(Address),
    /// It is in a `rpt` body.
    Repeat {
        /// The `rpt`.
        instruction: Address,
        /// Its body.
        body: Range<Address>,
    },
    /// It is in an exchange, which starts at this `sync` if that is known.
    Exchange(Option<Address>),
    /// The tile does not hold the program's code there.
    Differs {
        /// The program's word.
        expected: u32,
        /// The tile's.
        found: u32,
    },
}

fn shown(word: u32) -> String {
    format!("{word:#010x} ({})", disassemble(&[word]).concat())
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(word) => write!(f, "the word there, {word:#010x}, is data and not an instruction"),
            Self::SecondWord(_) => f.write_str("it is the second word of a bundle"),
            Self::Repeat { body, .. } => write!(f, "it is inside a rpt body ({body:?}), where a stop ends the run"),
            Self::Exchange(_) => f.write_str("it is inside an exchange, where a stop loses the data in flight"),
            Self::Differs { expected, found } => {
                write!(f, "the tile holds {}, but the program has {}", shown(*found), shown(*expected))
            }
        }
    }
}

impl Hazard {
    /// The nearest safe place, or what else to try.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Data(_) => return None,
            Self::SecondWord(first) => format!("break at {first}, where it starts"),
            Self::Repeat { instruction, body } => {
                format!("break at {instruction}, before the loop, or at {}, after it", body.end)
            }
            Self::Exchange(Some(sync)) => format!("break at {sync}, before its sync"),
            Self::Exchange(None) => "break before the sync that leads to it".into(),
            Self::Differs { .. } => {
                "`verify` compares all the code; to break there anyway, give the address as *ADDRESS".into()
            }
        })
    }
}

fn enclosing_repeat(code: &mut Code<'_>, address: Address) -> Option<Hazard> {
    let mut first = address;
    for _ in 0..LONGEST_BODY {
        let before = Instruction::decode(code(first - 4)?)?;
        let instruction = first - if before.is_bundled() { 8 } else { 4 };
        let issue = Issue::decode(code(instruction)?, before.word)?;
        match issue.flow(instruction) {
            Flow::Repeat(body) => return body.contains(&address).then_some(Hazard::Repeat { instruction, body }),
            _ if issue.aux.is_none() => return None,
            _ => first = instruction,
        }
    }
    None
}

/// Whether the exchange instructions that `addresses` start with are a row, and not only a pause.
fn moves_data(code: &mut Code<'_>, addresses: impl Iterator<Item = Address>) -> bool {
    let mut timed = addresses.map_while(|address| {
        code(address).and_then(Instruction::decode).filter(|instruction| instruction.is_exchange())
    });
    timed.any(|instruction| instruction.op() != Op::Delay)
}

fn hazard(code: &mut Code<'_>, rows: &[RowSpan], address: Address) -> Option<Hazard> {
    if let Some(row) = rows.iter().find(|row| row.contains(address)) {
        return Some(Hazard::Exchange(Some(row.sync)));
    }
    let word = code(address)?;
    let Some(instruction) = Instruction::decode(word) else { return Some(Hazard::Data(word)) };

    if instruction.is_bundled() && instruction.row.lane == Lane::Aux {
        Some(Hazard::SecondWord(address - 4))
    } else if instruction.is_bundled() {
        enclosing_repeat(code, address)
    } else {
        let closes_row = instruction.row.control && moves_data(code, (1..LONGEST_PAUSE).map(|back| address - 4 * back));
        let in_row = instruction.is_exchange()
            && [u32::wrapping_sub, u32::wrapping_add]
                .into_iter()
                .any(|step| moves_data(code, (0..LONGEST_PAUSE).map(|count| Address(step(address.0, 4 * count)))));
        (closes_row || in_row).then_some(Hazard::Exchange(None))
    }
}

impl Work<'_> {
    /// The exchange rows of the tile's program.
    pub fn rows(&self) -> Arc<[RowSpan]> {
        let find = || {
            self.image
                .barriers()
                .iter()
                .flat_map(|&sync| rows_after(&mut |address| self.image.word(address), &mut |_| None, sync))
                .collect()
        };
        self.shared.rows.borrow_mut().entry(Arc::as_ptr(self.image) as usize).or_insert_with(find).clone()
    }

    /// Why no trap may go at this executable address. With `trusted`, it came from the program.
    pub async fn hazard_at(&mut self, address: Address, trusted: bool) -> Result<Option<Hazard>> {
        let found = pbrk::issue_at(&mut self.link, address).await?.0;
        match self.image.word(address) {
            Some(expected) if expected == found => {
                Ok(match hazard(&mut |address| self.image.word(address), &self.rows(), address) {
                    None if self.image.site(address) == Site::Data => Some(Hazard::Data(found)),
                    hazard => hazard,
                })
            }
            Some(expected) if trusted && !self.run.edited => Ok(Some(Hazard::Differs { expected, found })),
            _ => {
                let known = self.rows();
                self.with_code(|code| {
                    let syncs = (1..=LONGEST_LEAD).map(|back| address - 4 * back);
                    let near: Vec<_> = syncs.flat_map(|sync| rows_after(code, &mut |_| None, sync)).collect();
                    hazard(code, &[&known[..], &near].concat(), address)
                })
                .await
            }
        }
    }
}
