//! Stand-ins for the SDK's headers, with those of its constants whose values are public.

use crate::arch::{Csr, Scope, memory, sync_zone, tiles};

/// The SDK's stack bookkeeping makes no code.
const STACK_MACROS: &str = "\
.macro DEF_STACK_USAGE rest:vararg\n.endm
.macro DEF_STACK_SIZE_OWN rest:vararg\n.endm
.macro DEF_STACK_CALLS rest:vararg\n.endm
";

/// Each header's path and text.
pub fn files() -> [(&'static str, String); 4] {
    let everything = || "#include <arch/gc_tile_defines.h>\n".to_string();
    let defines: String = constants().iter().map(|(name, value)| format!("#define {name} {value:#x}\n")).collect();
    [
        ("arch/gc_tile_defines.h", format!("#pragma once\n{defines}{STACK_MACROS}")),
        ("poplar/TileConstants.hpp", everything()),
        ("poplar/StackSizeDefs.hpp", everything()),
        ("ipudbg.h", everything() + &host_calls()),
    ]
}

fn host_calls() -> String {
    use crate::arch::host_call::{EXIT, TRAP, WRITE};
    format!("#define IPUDBG_TRAP {TRAP}\n#define IPUDBG_EXIT {EXIT}\n#define IPUDBG_WRITE {WRITE}\n")
}

fn constants() -> Vec<(String, u32)> {
    let fixed = [
        ("CTXT_WORKERS", tiles::WORKERS),
        ("TMEM_BASE_ADDR", memory::BASE),
        ("TMEM_SIZE", memory::END - memory::BASE),
        ("TMEM_ELEMSIZE", memory::ELEMENT_BYTES),
        ("TMEM_REGION0_BASE_ADDR", memory::BASE),
        ("TMEM_REGION0_SIZE", memory::EXECUTABLE_END - memory::BASE),
        ("TMEM_REGION1_BASE_ADDR", memory::EXECUTABLE_END),
        ("TMEM_REGION1_SIZE", memory::END - memory::EXECUTABLE_END),
    ];
    let mut zones = vec![
        ("RECV", sync_zone::RECEIVE),
        ("ANS", sync_zone::ANSWER),
        ("LOCAL", sync_zone::LOCAL),
        ("INTERNAL", sync_zone::INTERNAL),
    ];
    let groups = [
        ("GS1", sync_zone::GROUP_1),
        ("GS1H", sync_zone::GROUP_1_HOST),
        ("GS2", sync_zone::GROUP_2),
        ("GS2H", sync_zone::GROUP_2_HOST),
    ];
    zones.extend(groups);
    let mut all: Vec<_> = fixed.map(|(name, value)| (name.to_string(), value)).into();
    all.extend(zones.iter().map(|(name, zone)| (format!("TEXCH_SYNCZONE_{name}"), *zone)));
    all.extend(groups.map(|(name, zone)| (format!("TEXCH_SYNCZONE_{name}_MSR"), zone | sync_zone::MASTER)));
    for csr in Csr::all() {
        let owners: &[_] = match csr.scope() {
            Scope::Supervisor => &["S"],
            Scope::Worker => &["W"],
            Scope::Both => &["S", "W", "C"],
        };
        for prefix in owners.iter().map(|owner| format!("CSR_{owner}_{csr}")) {
            all.push((format!("{prefix}__INDEX"), csr.index()));
            for field in csr.fields() {
                let parts = [("SHIFT", field.low), ("MASK", field.get(u32::MAX)), ("WIDTH", field.mask().count_ones())];
                all.extend(parts.map(|(part, value)| (format!("{prefix}__{}__{part}", field.name), value)));
            }
        }
    }
    all
}
