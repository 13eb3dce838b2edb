//! Code for `arch/instructions.tsv`.

use crate::camel_case;
use std::collections::BTreeSet;

fn hex(text: &str) -> u32 {
    u32::from_str_radix(&text[2..], 16).expect("a hex number in the instruction table")
}

/// The operands in assembly order, each with the text that follows it.
fn operands(syntax: &str, layout: &str) -> String {
    let mut code = String::new();
    for part in syntax.split('{').skip(1) {
        let (name, suffix) = part.split_once('}').expect("a closing brace");
        let suffix = suffix.trim_end_matches([',', ' ']);
        let field = layout
            .split(' ')
            .find_map(|field| field.strip_prefix(&format!("{name}:")))
            .expect("a layout for each operand");
        let (kind, bits) = field.split_once('@').expect("an operand's bits");
        let kind = match kind {
            "m" => "M",
            "a" => "A",
            "mp" => "MPair",
            "ap" => "APair",
            "aq" => "AQuad",
            "aq3" => "HalvedAQuad",
            "iz12" => "Upper",
            "t19" | "t20" => "Target",
            _ if kind.starts_with('s') => "Signed",
            _ => "Unsigned",
        };
        let parts: String = bits
            .split(',')
            .map(|range| {
                let (high, low) = range.split_once('-').unwrap_or((range, range));
                format!("({high}, {low}),")
            })
            .collect();
        code += &format!("Operand {{ kind: Kind::{kind}, bits: &[{parts}], suffix: {suffix:?} }},");
    }
    code
}

pub fn table(text: &str) -> String {
    let (mut rows, mut all) = (String::new(), String::new());
    let mut mnemonics = BTreeSet::new();
    let mut by_opcode = vec![String::new(); 256];
    for line in text.lines().skip(1) {
        let columns: Vec<_> = line.split('\t').collect();
        let [name, scope, lane, coissue, _since, pattern, mask, syntax, layout, flags] = columns[..] else {
            panic!("expected ten columns in {line:?}");
        };
        let mnemonic = name.split('_').next().unwrap_or(name);
        mnemonics.insert(mnemonic);
        let constant = name.to_uppercase();
        let flags: String = ["control", "system", "load", "store", "community", "payload"]
            .map(|flag| format!("{flag}: {},", flags.contains(flag)))
            .concat();
        rows += &format!(
            "pub static {constant}: Row = Row {{ name: {name:?}, mnemonic: {mnemonic:?}, op: Op::{}, scope: Scope::{}, lane: Lane::{}, \
             coissue: {}, pattern: {pattern}, mask: {mask}, {flags} operands: &[{}] }};\n",
            camel_case(mnemonic),
            camel_case(scope),
            camel_case(lane),
            coissue == "y",
            operands(syntax, layout),
        );
        let reference = format!("&rows::{constant},");
        all += &reference;
        for (opcode, candidates) in (0..).zip(&mut by_opcode) {
            if opcode & (hex(mask) >> 24) == hex(pattern) >> 24 {
                *candidates += &reference;
            }
        }
    }
    let ops: String = mnemonics.iter().map(|name| camel_case(name) + ",").collect();
    let by_opcode: String = by_opcode.iter().map(|rows| format!("&[{rows}],")).collect();
    format!(
        "/// A mnemonic. Its rows differ in their operands.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\npub enum Op {{ {ops} }}\n\
         /// Each row under its name in the table.\npub mod rows {{ use super::*; {rows} }}\n\
         /// Every row.\npub static ROWS: &[&Row] = &[{all}];\n\
         /// The rows that a word's top byte leaves possible.\npub(super) static BY_OPCODE: [&[&Row]; 256] = [{by_opcode}];"
    )
}
