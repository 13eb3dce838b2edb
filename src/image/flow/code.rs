//! A tile's code, decoded once, with what one pass over it shows.

use crate::arch::{Address, memory};
use crate::image::{Image, covering, words};
use crate::isa::{Flow, Issue};
use std::ops::Range;

/// Numbers the words of the executable segments from 0.
#[derive(Debug, Default)]
pub struct Layout {
    /// Each run of code, and the number of its first word.
    runs: Vec<(Range<Address>, usize)>,
    pub words: usize,
}

impl Layout {
    fn of(image: &Image) -> Self {
        let mut layout = Self::default();
        for segment in image.segments().iter().filter(|segment| segment.executable) {
            let start = (segment.address + 3).word();
            let end = (segment.range().end + 3).word().min(Address(memory::EXECUTABLE_END)).max(start);
            match layout.runs.last_mut() {
                Some((last, _)) if last.end == start => last.end = end,
                _ => layout.runs.push((start..end, layout.words)),
            }
            layout.words += (end - start) as usize / 4;
        }
        layout
    }

    pub fn index(&self, address: Address) -> Option<usize> {
        let (run, first) = self.runs.get(self.runs.partition_point(|(run, _)| run.end <= address))?;
        (run.contains(&address) && address.word() == address).then(|| first + (address - run.start) as usize / 4)
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<Address>> + '_ {
        self.runs.iter().map(|(run, _)| run.clone()).filter(|run| !run.is_empty())
    }

    /// The address of each word, in the order of their numbers.
    pub fn addresses(&self) -> impl Iterator<Item = Address> + '_ {
        self.runs().flat_map(words)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Word {
    /// What would execute from here.
    pub issue: Option<Issue>,
    /// Some branch leads here, so paths may meet.
    pub is_target: bool,
    /// Some `call` leads here, or a function with a size starts here.
    pub is_entry: bool,
    pub has_symbol: bool,
}

pub struct Code<'a> {
    pub image: &'a Image,
    pub layout: Layout,
    pub words: Vec<Word>,
}

impl<'a> Code<'a> {
    pub fn of(image: &'a Image) -> Self {
        let layout = Layout::of(image);
        let mut words = vec![Word::default(); layout.words];
        let bits: Vec<u32> = layout.addresses().map(|address| image.word(address).unwrap_or(0)).collect();
        for (index, address) in layout.addresses().enumerate() {
            let issue = Issue::decode(bits[index], bits.get(index + 1).copied().unwrap_or(0));
            words[index].issue = issue.filter(|_| covering(&image.data_in_code, address).is_none());
            let mut mark = |target, is_entry| {
                if let Some(word) = layout.index(target).map(|index| &mut words[index]) {
                    (word.is_target, word.is_entry) = (true, word.is_entry || is_entry);
                }
            };
            match issue.map(|issue| issue.flow(address)) {
                Some(Flow::Jump(target) | Flow::Branch(target)) => mark(target, false),
                Some(Flow::Call { target, .. }) => mark(target, true),
                Some(Flow::Repeat(body)) => [body.start, body.end].into_iter().for_each(|edge| mark(edge, false)),
                _ => {}
            }
        }
        for symbol in image.symbols.iter().filter(|symbol| symbol.is_code) {
            if let Some(word) = layout.index(symbol.address).map(|index| &mut words[index]) {
                word.has_symbol = true;
                word.is_entry |= symbol.size > 0;
            }
        }
        Self { image, layout, words }
    }

    pub fn at(&self, address: Address) -> Option<&Word> {
        self.layout.index(address).map(|index| &self.words[index])
    }

    pub fn issue(&self, address: Address) -> Option<Issue> {
        self.at(address)?.issue
    }

    /// The first instruction from `address` on. No address or small number decodes, so this passes most inline data.
    pub fn next_instruction(&self, address: Address) -> Option<Address> {
        let from_here = words(address..Address(memory::EXECUTABLE_END)).map_while(|at| Some((at, self.at(at)?)));
        from_here.into_iter().find(|(_, word)| word.issue.is_some()).map(|(at, _)| at)
    }
}
