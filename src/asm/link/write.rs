//! A linked program as an IPU21 ELF file.

use super::{Linked, Run};
use crate::arch::elf as ipu;
use crate::asm::object::{Binding, SectionKind, SymbolKind};
use object::build::elf::{Builder, SectionData, SectionId};
use object::elf;

const FILE_HEADER_BYTES: u64 = size_of::<elf::FileHeader32<object::Endianness>>() as u64;
const PROGRAM_HEADER_BYTES: u64 = size_of::<elf::ProgramHeader32<object::Endianness>>() as u64;

pub fn elf(linked: &Linked) -> Result<Vec<u8>, object::build::Error> {
    let mut builder = Builder::new(object::Endianness::Little, false);
    builder.header.e_type = elf::ET_EXEC;
    builder.header.e_machine = elf::Machine(ipu::MACHINE as u16);
    builder.header.os_abi = elf::OsAbi(ipu::OS_ABI as u8);
    builder.header.e_flags = elf::FileFlags(ipu::FLAGS_IPU21);
    builder.header.e_entry = linked.entry.into();
    builder.header.e_phoff = FILE_HEADER_BYTES;

    let mut offset = FILE_HEADER_BYTES + PROGRAM_HEADER_BYTES * linked.runs.len() as u64;
    let sections: Vec<_> = linked.runs.iter().map(|run| add_run(&mut builder, run, &mut offset)).collect();
    let debug =
        linked.debug.iter().map(|(name, bytes)| (&**name, elf::SHT_PROGBITS, SectionData::Data(bytes[..].into())));
    let tables = [
        (".symtab", elf::SHT_SYMTAB, SectionData::Symbol),
        (".strtab", elf::SHT_STRTAB, SectionData::String),
        (".shstrtab", elf::SHT_STRTAB, SectionData::SectionString),
    ];
    for (name, kind, data) in debug.chain(tables) {
        let section = builder.sections.add();
        section.sh_addralign = if kind == elf::SHT_SYMTAB { 4 } else { 1 };
        (section.name, section.sh_type, section.data) = (name.into(), kind, data);
    }

    for listed in &linked.symbols {
        let symbol = builder.symbols.add();
        let binding = match listed.binding {
            Binding::Local => elf::STB_LOCAL,
            Binding::Weak => elf::STB_WEAK,
            Binding::Global => elf::STB_GLOBAL,
        };
        let kind = match listed.kind {
            SymbolKind::Plain => elf::STT_NOTYPE,
            SymbolKind::Function => elf::STT_FUNC,
            SymbolKind::Data => elf::STT_OBJECT,
        };
        symbol.set_st_info(binding, kind);
        symbol.name = (*listed.name).into();
        (symbol.st_value, symbol.st_size) = (listed.value.into(), listed.size.into());
        match listed.run {
            Some(run) => symbol.section = Some(sections[run]),
            None => symbol.st_shndx = elf::SHN_ABS,
        }
    }
    let mut bytes = Vec::new();
    builder.write(&mut bytes)?;
    Ok(bytes)
}

/// Adds a section, and a segment that loads it. `offset` is the next free byte of the file.
fn add_run<'a>(builder: &mut Builder<'a>, run: &'a Run, offset: &mut u64) -> SectionId {
    let section = builder.sections.add();
    section.name = (*run.name).into();
    section.sh_flags = match run.kind {
        SectionKind::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        SectionKind::Constants => elf::SHF_ALLOC,
        _ => elf::SHF_ALLOC | elf::SHF_WRITE,
    };
    *offset = offset.next_multiple_of(4);
    (section.sh_addr, section.sh_offset, section.sh_addralign) = (run.address.into(), *offset, 4);
    section.sh_size = run.bytes.len() as u64;
    if run.kind == SectionKind::Zeroed && run.bytes.iter().all(|&byte| byte == 0) {
        (section.sh_type, section.data) = (elf::SHT_NOBITS, SectionData::UninitializedData(section.sh_size));
    } else {
        (section.sh_type, section.data) = (elf::SHT_PROGBITS, SectionData::Data(run.bytes[..].into()));
        *offset += section.sh_size;
    }
    let segment = builder.segments.add();
    (segment.p_type, segment.p_flags, segment.p_align) = (elf::PT_LOAD, section.p_flags(), 4);
    (segment.p_vaddr, segment.p_paddr) = (section.sh_addr, section.sh_addr);
    (segment.p_offset, segment.p_filesz, segment.p_memsz) =
        (section.sh_offset, *offset - section.sh_offset, section.sh_size);
    segment.sections.push(section.id());
    section.id()
}
