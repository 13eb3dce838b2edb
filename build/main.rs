//! Turns the data in `arch/` into Rust constants, so that it costs nothing at start-up.

mod hardware;
mod instructions;

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=arch");
    let out = std::env::var("OUT_DIR")?;
    let out = Path::new(&out);
    let table = |name: &str| -> Result<toml::Table, Box<dyn std::error::Error>> {
        Ok(std::fs::read_to_string(format!("arch/{name}.toml"))?.parse()?)
    };
    std::fs::write(out.join("chip.rs"), hardware::constants(&table("chip")?))?;
    std::fs::write(out.join("exceptions.rs"), hardware::exceptions(&table("exceptions")?))?;
    std::fs::write(out.join("tdi.rs"), hardware::registers(&table("tdi")?, "TdiRegister"))?;
    std::fs::write(out.join("csrs.rs"), hardware::registers(&table("csrs")?, "Csr"))?;
    let rows = std::fs::read_to_string("arch/instructions.tsv")?;
    std::fs::write(out.join("instructions.rs"), instructions::table(&rows))?;
    Ok(())
}

/// `invalid_addr` or `INVALID_ADDR` as `InvalidAddr`.
fn camel_case(name: &str) -> String {
    name.split('_').map(|part| part[..1].to_uppercase() + &part[1..].to_lowercase()).collect()
}
