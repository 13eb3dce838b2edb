//! Writes relocatable objects and `.gp` files laid out as the vendor compiler's are.

use object::build::elf::{Builder, Relocation, SectionData, SectionId};
use object::elf;

pub struct ObjectFile(Builder<'static>);

impl ObjectFile {
    pub fn new() -> Self {
        Self::with_header(248, 0x21)
    }

    pub fn with_header(machine: u16, flags: u32) -> Self {
        let mut builder = Builder::new(object::Endianness::Little, false);
        builder.header.e_type = elf::ET_REL;
        (builder.header.e_machine, builder.header.e_flags) = (elf::Machine(machine), elf::FileFlags(flags));
        let mut file = Self(builder);
        file.add(".symtab", elf::SHT_SYMTAB, SectionData::Symbol);
        file.add(".strtab", elf::SHT_STRTAB, SectionData::String);
        file.add(".shstrtab", elf::SHT_STRTAB, SectionData::SectionString);
        file
    }

    fn add(&mut self, name: &str, kind: elf::SectionType, data: SectionData<'static>) -> SectionId {
        let section = self.0.sections.add();
        (section.name, section.sh_type, section.data) = (name.as_bytes().to_vec().into(), kind, data);
        section.sh_addralign = 4;
        section.id()
    }

    /// Adds the section `name` with a symbol at its start, and (offset, type, symbol, addend) relocations.
    pub fn section(mut self, name: &str, symbol: &str, bytes: &[u8], relocations: &[(u64, u32, &str, i64)]) -> Self {
        let section = self.add(name, elf::SHT_PROGBITS, SectionData::Data(bytes.to_vec().into()));
        self.0.sections.get_mut(section).sh_flags = match name.split('.').nth(1) {
            Some("text") => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            Some("data") => elf::SHF_ALLOC | elf::SHF_WRITE,
            _ => Default::default(),
        };
        let defined = self.symbol(symbol);
        (defined.section, defined.st_size) = (Some(section), bytes.len() as u64);
        let entries = relocations.iter().map(|&(r_offset, kind, symbol, r_addend)| Relocation {
            r_offset,
            symbol: Some(self.symbol(symbol).id()),
            r_type: elf::RelocationType(kind),
            r_addend,
        });
        let entries = SectionData::Relocation(entries.collect());
        let table = self.add(&format!(".rela{name}"), elf::SHT_RELA, entries);
        let symbols = self.0.sections.iter().next().unwrap().id();
        let table = self.0.sections.get_mut(table);
        (table.sh_info_section, table.sh_link_section) = (Some(section), Some(symbols));
        self
    }

    pub fn function(self, name: &str, source: &str, relocations: &[(u64, u32, &str, i64)]) -> Self {
        self.section(&format!(".text.{name}"), name, &super::bytes(source), relocations)
    }

    /// Names that start with a dot are local.
    fn symbol(&mut self, name: &str) -> &mut object::build::elf::Symbol<'static> {
        let known = self.0.symbols.iter().find(|symbol| *symbol.name == *name.as_bytes()).map(|symbol| symbol.id());
        let id = known.unwrap_or_else(|| self.0.symbols.add().id());
        let symbol = self.0.symbols.get_mut(id);
        symbol.name = name.as_bytes().to_vec().into();
        symbol.set_st_info(if name.starts_with('.') { elf::STB_LOCAL } else { elf::STB_GLOBAL }, elf::STT_NOTYPE);
        symbol
    }

    /// Makes a COMDAT group of the section that `name` starts.
    pub fn group(mut self, name: &str) -> Self {
        let section = self.symbol(name).section.unwrap();
        let section = 1 + self.0.sections.iter().position(|it| it.id() == section).unwrap() as u32;
        let signature = 1 + self.0.symbols.iter().position(|it| *it.name == *name.as_bytes()).unwrap() as u32;
        let members = [1, section].map(u32::to_le_bytes).concat();
        let group = self.add(".group", elf::SHT_GROUP, SectionData::Data(members.into()));
        self.0.sections.get_mut(group).sh_info = signature;
        self
    }

    pub fn bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.write(&mut bytes).unwrap();
        bytes
    }
}

/// A `.gp` file that holds one object for each named target.
pub fn codelets(targets: &[(&str, &[u8])]) -> Vec<u8> {
    const BYTES: u64 = 2;
    const POINTERS: u64 = 6;
    const STRUCTS: u64 = 7;
    let count = targets.len() as u64;
    let mut words = vec![1 << 48, 1 | STRUCTS << 32 | (4 * count) << 35, count << 2 | 4 << 48];
    words.resize(3 + 4 * targets.len(), 0);
    let mut list = |slot: usize, kind: u64, length: usize, bytes: &[u8]| {
        words[slot] = 1 | ((words.len() - slot - 1) as u64) << 2 | kind << 32 | (length as u64) << 35;
        words.extend(bytes.chunks(8).map(|word| word.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))));
        words.len() - 1
    };
    for (index, (name, object)) in targets.iter().enumerate() {
        list(3 + 4 * index, BYTES, name.len() + 1, format!("{name}\0").as_bytes());
        let only = list(6 + 4 * index, POINTERS, 1, &[0; 8]);
        list(only, BYTES, object.len(), object);
    }
    let segment_table = (words.len() as u64) << 32;
    // Packed in the simplest way: each word is tagged as having no zero byte and no run after it.
    [segment_table].iter().chain(&words).flat_map(|word| [&[0xff][..], &word.to_le_bytes(), &[0]].concat()).collect()
}
