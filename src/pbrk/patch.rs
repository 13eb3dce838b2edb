//! Replacing a word of code and putting it back. The journal is the only list of patches.

use crate::arch::Address;
use crate::isa::rows;
use crate::tdi::{Change, Fault, Link, LinkState};

/// A solo trap. Over the first word of a bundle it keeps the other half from running too.
pub(crate) fn trap(number: u32) -> u32 {
    rows::TRAP_MMMN_ZI.pack(&[number])
}

/// The (original, patched) words journalled for `address`. There are two only while one patch is
/// replacing another.
fn entries(link: &LinkState, wanted: Address) -> impl Iterator<Item = (u32, u32)> {
    link.changes().filter_map(move |change| match change {
        Change::Word { address, original, patched } if address == wanted => Some((original, patched)),
        _ => None,
    })
}

pub(crate) fn patched_addresses(link: &LinkState) -> impl Iterator<Item = Address> {
    link.changes().filter_map(|change| match change {
        Change::Word { address, .. } => Some(address),
        _ => None,
    })
}

/// The word that the patch at `address` put there.
pub(crate) fn planted(link: &LinkState, address: Address) -> Option<u32> {
    entries(link, address).last().map(|(_, patched)| patched)
}

/// The program's word that the patch at `address` took the place of.
pub(crate) fn displaced(link: &LinkState, address: Address) -> Option<u32> {
    entries(link, address).last().map(|(original, _)| original)
}

pub(crate) fn is_patched(link: &LinkState, address: Address) -> bool {
    entries(link, address).next().is_some()
}

/// The program's word, given what the tile holds. Code that has rewritten itself has no patch left.
pub(super) fn unmask(link: &LinkState, address: Address, held: u32) -> u32 {
    entries(link, address).find(|&(_, patched)| patched == held).map_or(held, |(original, _)| original)
}

fn strike_others(link: &mut Link<'_>, at: Address, keep: Option<Change>) {
    link.strike(|change| matches!(change, Change::Word { address, .. } if address == at) && Some(change) != keep);
}

/// Puts `patched` in place of the program's word, which is `original`.
pub(super) async fn patch_over(
    link: &mut Link<'_>,
    address: Address,
    original: u32,
    patched: u32,
) -> Result<(), Fault> {
    let change = Change::Word { address, original, patched };
    if link.changes().all(|other| other != change) {
        link.record(change)?;
    }
    link.write_words(address, &[patched]).await?;
    strike_others(link, address, Some(change));
    Ok(())
}

/// Puts `patched` in place of whatever the program has at `address` now.
pub(crate) async fn patch(link: &mut Link<'_>, address: Address, patched: u32) -> Result<(), Fault> {
    let held = link.read_word(address).await?;
    if held == patched && entries(link, address).any(|entry| entry.1 == patched) {
        return Ok(());
    }
    patch_over(link, address, unmask(link, address, held), patched).await
}

/// Puts the program's word back for one step. The journal keeps the patch, which `patch` renews.
pub(crate) async fn lift(link: &mut Link<'_>, address: Address, original: u32) -> Result<(), Fault> {
    link.write_words(address, &[original]).await
}

/// Puts the program's word back, unless the program has since written another.
pub(crate) async fn unpatch(link: &mut Link<'_>, address: Address) -> Result<(), Fault> {
    let held = link.read_word(address).await?;
    let original = unmask(link, address, held);
    if original != held {
        link.write_words(address, &[original]).await?;
    }
    strike_others(link, address, None);
    Ok(())
}
