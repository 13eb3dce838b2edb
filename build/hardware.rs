//! Code for the TOML files of `arch/`.

use crate::camel_case;
use toml::{Table, Value};

fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}

pub fn constants(chip: &Table) -> String {
    let mut code = String::new();
    for (module, values) in chip {
        code += &format!(
            "/// The `{module}` table of `arch/chip.toml`.\n#[allow(missing_docs, dead_code)]\npub mod {module} {{\n"
        );
        for (name, value) in entries(Some(values)) {
            code += &format!("pub const {}: u32 = {value};\n", name.to_uppercase());
        }
        code += "}\n";
    }
    code
}

pub fn exceptions(table: &Table) -> String {
    let mut variants = String::new();
    let mut facts = String::new();
    for (name, entry) in table {
        let variant = camel_case(name);
        let (number, debug, meaning) = (&entry["number"], &entry["debug"], &entry["meaning"]);
        variants += &format!("#[doc = {meaning}]\n{variant} = {number},\n");
        facts += &format!(
            "facts[{number}] = Some(Facts {{ exception: Exception::{variant}, name: {name:?}, debug: {debug}, meaning: {meaning} }});\n"
        );
    }
    format!(
        "/// Why the hardware stopped a context.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\n\
         pub enum Exception {{ {variants} }}\n\
         static FACTS: [Option<Facts>; 16] = {{ let mut facts = [None; 16]; {facts} facts }};"
    )
}

/// A constant for each register, a module of the same name for its fields, and `ALL`.
pub fn registers(table: &Table, kind: &str) -> String {
    let mut sorted: Vec<_> = table.iter().collect();
    sorted.sort_by_key(|(_, entry)| entry["index"].as_integer());
    let (mut code, mut facts) = (String::new(), String::new());
    for (position, (name, entry)) in sorted.iter().enumerate() {
        let module = name.to_lowercase();
        code += &format!("pub const {name}: super::{kind} = super::{kind}({position});\npub mod {module} {{\n");
        for (field, bits) in entries(entry.get("fields")).chain(entries(entry.get("other_fields"))) {
            code += &format!(
                "pub const {field}: crate::arch::Field = crate::arch::Field {{ name: {field:?}, high: {}, low: {} }};\n",
                bits[0], bits[1]
            );
        }
        code += "}\n";
        let mut fields: Vec<_> = entries(entry.get("fields")).collect();
        fields.sort_by_key(|(_, bits)| bits[1].as_integer());
        let fields: String = fields.iter().map(|(field, _)| format!("{module}::{field},")).collect();
        let scope = camel_case(entry.get("scope").and_then(Value::as_str).unwrap_or("both"));
        facts += &format!(
            "super::Facts {{ name: {name:?}, index: {}, scope: super::Scope::{scope}, fields: &[{fields}] }},\n",
            entry["index"]
        );
    }
    code + &format!("pub(super) const FACTS: &[super::Facts] = &[{facts}];")
}
