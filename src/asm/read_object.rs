//! Reads a relocatable ELF file.

use super::object::{Binding, Definition, Object, Section, SectionKind, Symbol, SymbolKind, Value};
use super::relocation::{Relocation, RelocationKind};
use super::source::TILE_BYTES;
use crate::arch::elf as ipu;
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};
use std::rc::Rc;

type Header = elf::FileHeader32<LE>;

/// What is wrong with a file.
pub struct Defect(pub String);

impl From<object::Error> for Defect {
    fn from(error: object::Error) -> Self {
        Self(format!("the object is truncated or damaged ({error})"))
    }
}

fn refuse<T>(cause: impl Into<String>) -> Result<T, Defect> {
    Err(Defect(cause.into()))
}

pub fn parse(bytes: &[u8], name: String) -> Result<Object, Defect> {
    let header = Header::parse(bytes)?;
    let (machine, chip) = (header.e_machine(header.endian()?).0, header.e_flags(LE).0 & 0xff);
    if u32::from(machine) != ipu::MACHINE {
        return refuse(format!("it is an object for machine {machine}, expected {} (Graphcore IPU)", ipu::MACHINE));
    } else if chip == ipu::FLAGS_IPU1 {
        return refuse("it was built for IPU1, expected IPU2 or IPU21");
    } else if chip != ipu::FLAGS_IPU2 && chip != ipu::FLAGS_IPU21 {
        return refuse(format!("it was built for an unknown chip (flags {chip:#x}), expected IPU2 or IPU21"));
    } else if header.e_type(LE) != elf::ET_REL {
        return refuse("it is not a relocatable object");
    }
    let table = header.sections(LE, bytes)?;
    let mut reader = Reader {
        bytes,
        table,
        symbols: table.symbols(LE, bytes, elf::SHT_SYMTAB)?,
        numbers: vec![None; table.len()],
        room: 8 * bytes.len() + 2 * TILE_BYTES as usize,
        object: Object { name, ..Object::default() },
    };
    table.enumerate().try_for_each(|(index, header)| reader.section(index, header))?;
    reader.symbols.enumerate().try_for_each(|(index, symbol)| reader.symbol(index, symbol))?;
    for header in table.iter() {
        reader.group(header)?;
        reader.relocations(header)?;
    }
    Ok(reader.object)
}

struct Reader<'a> {
    bytes: &'a [u8],
    table: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    /// For each of the file's sections, its number in `object` if it is wanted.
    numbers: Vec<Option<usize>>,
    /// How much more may be copied. Many headers can name the same bytes, or declare huge sizes.
    room: usize,
    object: Object,
}

impl Reader<'_> {
    fn spend(&mut self, bytes: usize) -> Result<(), Defect> {
        let oversized = || Defect(format!("its sections are far larger than a tile's {TILE_BYTES} bytes"));
        self.room = self.room.checked_sub(bytes).ok_or_else(oversized)?;
        Ok(())
    }

    fn text(&mut self, bytes: &[u8]) -> Result<Rc<str>, Defect> {
        self.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into())
    }

    fn number(&self, index: SectionIndex) -> Option<usize> {
        *self.numbers.get(index.0)?
    }

    fn add(&mut self, name: &str, kind: SectionKind, alignment: u32, size: u32) -> Result<usize, Defect> {
        if !alignment.max(1).is_power_of_two() || alignment > TILE_BYTES {
            return refuse(format!("{name} has an alignment of {alignment}, expected a power of two that fits a tile"));
        } else if size > TILE_BYTES && kind != SectionKind::Debug {
            return refuse(format!("{name} has {size} bytes, and a tile has only {TILE_BYTES}"));
        }
        self.spend(size as usize)?;
        let section = Section::new(name, kind);
        let alignment = alignment.max(section.alignment);
        self.object.sections.push(Section { alignment, bytes: vec![0; size as usize], ..section });
        Ok(self.object.sections.len() - 1)
    }

    fn section(&mut self, index: SectionIndex, header: &elf::SectionHeader32<LE>) -> Result<(), Defect> {
        let name = self.text(self.table.section_name(LE, header)?)?;
        let has = |flag| header.sh_flags(LE).contains(flag);
        let kind = match () {
            _ if has(elf::SHF_COMPRESSED) => return refuse(format!("{name} is compressed, which ipudbg cannot read")),
            _ if !has(elf::SHF_ALLOC) && name.starts_with(".debug_") => SectionKind::Debug,
            _ if !has(elf::SHF_ALLOC) => return Ok(()),
            _ if has(elf::SHF_EXECINSTR) => SectionKind::Code,
            _ if header.sh_type(LE) == elf::SHT_NOBITS => SectionKind::Zeroed,
            _ if has(elf::SHF_WRITE) => SectionKind::Data,
            _ => SectionKind::Constants,
        };
        if name.starts_with(".init_array") || name.starts_with(".ctors") {
            self.object.notices.push(format!("{} has static constructors, which are not run", self.object.name));
        }
        let data = header.data(LE, self.bytes)?;
        let number = self.add(&name, kind, header.sh_addralign(LE), header.sh_size(LE))?;
        self.object.sections[number].bytes[..data.len()].copy_from_slice(data);
        self.numbers[index.0] = Some(number);
        Ok(())
    }

    fn symbol(&mut self, index: SymbolIndex, symbol: &elf::Sym32<LE>) -> Result<(), Defect> {
        let mut name = self.text(self.symbols.symbol_name(LE, symbol)?)?;
        let (value, size) = (symbol.st_value(LE), symbol.st_size(LE));
        let section = self.symbols.symbol_section(LE, symbol, index)?.and_then(|section| self.number(section));
        let definition = if symbol.is_common(LE) {
            let section = Some(self.add(".bss", SectionKind::Zeroed, value, size)?);
            Definition::Known(Value { section, number: 0 })
        } else if section.is_some() || symbol.is_absolute(LE) || index.0 == 0 {
            Definition::Known(Value { section, number: value.into() })
        } else {
            Definition::Undefined
        };
        let binding = match symbol.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_GLOBAL if !symbol.is_common(LE) => Binding::Global,
            _ => Binding::Weak,
        };
        let kind = match symbol.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT => SymbolKind::Data,
            _ => SymbolKind::Plain,
        };
        let listed = !name.is_empty()
            && !matches!(symbol.st_type(), elf::STT_SECTION | elf::STT_FILE)
            && (binding != Binding::Local || !name.starts_with(".L"));
        if let Some(section) = section.filter(|_| name.is_empty()) {
            self.spend(self.object.sections[section].name.len())?;
            name = self.object.sections[section].name.as_str().into();
        }
        self.object.symbols.push(Symbol { name, definition, binding, kind, size, listed });
        Ok(())
    }

    fn group(&mut self, header: &elf::SectionHeader32<LE>) -> Result<(), Defect> {
        let Some((_, members)) = header.group(LE, self.bytes)?.filter(|(flags, _)| flags.contains(elf::GRP_COMDAT))
        else {
            return Ok(());
        };
        self.spend(size_of_val(members))?;
        let signature = self.object.symbols.get(header.sh_info(LE) as usize).map(|symbol| symbol.name.clone());
        for member in members {
            if let Some(number) = self.number(SectionIndex(member.get(LE) as usize)) {
                self.object.sections[number].group = signature.clone();
            }
        }
        Ok(())
    }

    fn relocations(&mut self, header: &elf::SectionHeader32<LE>) -> Result<(), Defect> {
        if header.sh_type(LE) == elf::SHT_REL {
            return refuse("it has REL relocations, expected RELA");
        }
        let Some(((entries, _), number)) = header.rela(LE, self.bytes)?.zip(self.number(header.info_link(LE))) else {
            return Ok(());
        };
        self.spend(size_of_val(entries))?;
        let section = &mut self.object.sections[number];
        for entry in entries.iter().filter(|entry| entry.r_type(LE).0 != 0) {
            let (offset, number, symbol) = (entry.r_offset(LE), entry.r_type(LE).0, entry.r_sym(LE) as usize);
            let place = || format!("the relocation at {}+{offset:#x}", section.name);
            let Some(kind) = RelocationKind::from_number(number) else {
                return refuse(format!("{} has the unknown type {number}", place()));
            };
            if offset as usize + kind.bytes() > section.bytes.len() {
                return refuse(format!("{} lies outside its section", place()));
            } else if symbol >= self.object.symbols.len() {
                return refuse(format!("{} names symbol {symbol}, which does not exist", place()));
            }
            section.relocations.push(Relocation { offset, kind, symbol, addend: entry.r_addend(LE).into() });
        }
        Ok(())
    }
}
