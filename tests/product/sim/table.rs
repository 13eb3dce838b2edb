//! `docs/instructions.md`, made by running every row of the instruction table.

use super::client::*;
use ipudbg::arch::Scope;
use ipudbg::isa::{Lane, ROWS, Row};
use std::collections::BTreeSet;

fn is_simulated(row: &Row) -> bool {
    let code = format!(".long {}, 0\ntrap 0", row.pattern);
    let (mut chip, context) =
        if row.scope == Scope::Worker { (Chip::after_worker(&code), worker(0)) } else { (Chip::after(&code), S) };
    chip.unmodelled(context) != format!("not simulated: {}", row.mnemonic)
}

fn kind(row: &Row) -> &'static str {
    match row.mnemonic {
        _ if row.community => "Sync and exchange",
        _ if row.control || row.system => "Control and system",
        _ if row.load || row.store => "Loads and stores",
        name if name.contains("f8") && !name.starts_with("shuf") => "8-bit floating point",
        name if name.starts_with("f16") => "16-bit floating point",
        name if name.starts_with("f32") => "32-bit floating point",
        _ if row.lane == Lane::Aux => "Bits and permutations in `$a` registers",
        _ => "Integers, bits and permutations in `$m` registers",
    }
}

fn page() -> String {
    let (simulated, refused): (Vec<&Row>, Vec<&Row>) = ROWS.iter().partition(|row| is_simulated(row));
    let mut page = format!(
        "# Instructions in the simulator\n\n\
         All {} forms assemble and disassemble, and the simulator runs {}. The meaning of the other {} is not public: each\n\
         stops its context with `not simulated` and its name. [The simulator](simulator.md) says where a card may differ.\n\n\
         This page comes from running every form. `UPDATE_DOCS=1 cargo test --test product sim::table` writes it.\n\n\
         | kind | simulated | not simulated |\n| --- | --- | --- |\n",
        ROWS.len(),
        simulated.len(),
        refused.len()
    );
    for title in ROWS.iter().map(|row| kind(row)).collect::<BTreeSet<_>>().into_iter().rev() {
        let [simulated, refused] = [&simulated, &refused].map(|rows| {
            let names = rows.iter().filter(|row| kind(row) == title).map(|row| format!("`{}`", row.mnemonic));
            Vec::from_iter(names.collect::<BTreeSet<_>>()).join(" ")
        });
        page += &format!("| {title} | {simulated} | {refused} |\n");
    }
    page
}

#[test]
fn the_documented_table_is_what_the_simulator_does() {
    let (path, page) = (crate::support::repository("docs/instructions.md"), page());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), page, "the page says how to renew it");
}
