//! Memory as the program sees it: any alignment, and no patch in sight.

use super::patch::{patch_over, patched_addresses, planted, unmask};
use crate::arch::Address;
use crate::isa::{Instruction, Issue};
use crate::tdi::{Fault, Link};

/// The patched addresses among `count` words from `start`, lowest first, each with its position.
fn patches_among(link: &Link<'_>, start: Address, count: usize) -> Vec<(Address, usize)> {
    let positions = patched_addresses(link).map(|address| (address, (address - start) as usize / 4));
    let mut patches: Vec<_> = positions.filter(|&(_, position)| position < count).collect();
    patches.sort_unstable();
    patches.dedup();
    patches
}

pub(crate) async fn read_words(link: &mut Link<'_>, start: Address, words: &mut [u32]) -> Result<(), Fault> {
    link.read_words(start, words).await?;
    for (address, position) in patches_among(link, start, words.len()) {
        words[position] = unmask(link, address, words[position]);
    }
    Ok(())
}

async fn read_word(link: &mut Link<'_>, address: Address) -> Result<u32, Fault> {
    let held = link.read_word(address).await?;
    Ok(unmask(link, address, held))
}

/// The program's word at an executable address, and the issue that starts there if it is valid.
pub(crate) async fn issue_at(link: &mut Link<'_>, address: Address) -> Result<(u32, Option<Issue>), Fault> {
    let first = read_word(link, address).await?;
    let bundled = Instruction::decode(first).is_some_and(Instruction::is_bundled);
    let second = if bundled { read_word(link, address + 4).await? } else { 0 };
    Ok((first, Issue::decode(first, second)))
}

fn words_around(address: Address, bytes: usize) -> (usize, Vec<u32>) {
    let skip = (address - address.word()) as usize;
    (skip, vec![0; (skip + bytes).div_ceil(4)])
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().map(|word| word.to_le_bytes()).collect::<Vec<_>>().into_flattened()
}

pub(crate) async fn read_bytes(link: &mut Link<'_>, address: Address, bytes: &mut [u8]) -> Result<(), Fault> {
    if !bytes.is_empty() {
        let (skip, mut words) = words_around(address, bytes.len());
        read_words(link, address.word(), &mut words).await?;
        bytes.copy_from_slice(&bytes_of(&words)[skip..][..bytes.len()]);
    }
    Ok(())
}

/// A write over a patch changes the word under it, and the patch stays.
pub(crate) async fn write_bytes(link: &mut Link<'_>, address: Address, bytes: &[u8]) -> Result<(), Fault> {
    if bytes.is_empty() {
        return Ok(());
    }
    let start = address.word();
    let (skip, mut words) = words_around(address, bytes.len());
    // The chip has no store narrower than a word.
    let last = words.len() - 1;
    if skip > 0 {
        words[0] = read_word(link, start).await?;
    }
    if !(skip + bytes.len()).is_multiple_of(4) {
        words[last] = read_word(link, start + 4 * last as u32).await?;
    }
    let mut merged = bytes_of(&words);
    merged[skip..][..bytes.len()].copy_from_slice(bytes);
    let mut words: Vec<u32> = merged.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    for (address, position) in patches_among(link, start, words.len()) {
        let patched = planted(link, address).unwrap_or(words[position]);
        patch_over(link, address, std::mem::replace(&mut words[position], patched), patched).await?;
    }
    link.write_words(start, &words).await
}
