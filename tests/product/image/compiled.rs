//! A program with the DWARF that a compiler would give it.

use super::{assemble, at};
use gimli::write::{self, AttributeValue as Value, Expression, LineProgram, LineString, Location, Unit, UnitEntryId};
use gimli::{Register, constants::*};
use ipudbg::image::Image;
use object::build::elf::{Builder, SectionData};

/// What a compiler would make of `scale.c`, less its DWARF.
const COMPILED: &str = "
_start: setzi $m0, stack_top; put $WORKER0_BASE, $m0
        setzi $m0, vertex; run $m0, $mzero, 0; sync 2
        zero $m0; zero $m1; trap 3
vertex: mov $sp, $mworker_base
        setzi $m0, 7
        ldconst $a0, 0x40200000
        call $lr, scale
        exitz $mzero

        .type scale, @function
scale:  add $sp, $sp, -56
        st32 $lr, $sp, $mzero, 1
        st32 $m7, $sp, $mzero, 0
        st64 $a6:7, $sp, $mzero, 1
body:   st32 $m0, $sp, $mzero, 4
        mov $m7, $a0
        mov $a6, $a0
doubles: f32add $a7, $a0, $a0
calls:  call $lr, clobber
leaves: mov $a0, $a7
        ld64 $a6:7, $sp, $mzero, 1
        ld32 $m7, $sp, $mzero, 0
        ld32 $lr, $sp, $mzero, 1
        add $sp, $sp, 56
last:   br $lr
end:    .size scale, . - scale

clobber: add $sp, $sp, -16
        st32 $m7, $sp, $mzero, 0
        st64 $a6:7, $sp, $mzero, 1
        setzi $m7, 0xc3
        zero $m0
        zero $a6:7
clobbered: setzi $m1, 0xc3
        ld64 $a6:7, $sp, $mzero, 1
        ld32 $m7, $sp, $mzero, 0
        add $sp, $sp, 16
        br $lr

        .data
        .align 8
        .space 256
stack_top:
";

const ENCODING: gimli::Encoding = gimli::Encoding { address_size: 4, format: gimli::Format::Dwarf32, version: 4 };

fn add(unit: &mut Unit, parent: UnitEntryId, tag: DwTag, name: &str, rest: Vec<(DwAt, Value)>) -> UnitEntryId {
    let id = unit.add(parent, tag);
    let name = (!name.is_empty()).then(|| (DW_AT_name, Value::String(name.into())));
    name.into_iter().chain(rest).for_each(|(attribute, value)| unit.get_mut(id).set(attribute, value));
    id
}

/// `float scale(int count, float factor)`, with the vendor compiler's register numbers.
fn compiler_unit(image: &Image) -> Unit {
    let address = |name| write::Address::Constant(at(image, name).0.into());
    let offset = |name| u64::from(at(image, name) - at(image, "scale"));
    let [folder, file] = ["/src", "scale.c"].map(|text| LineString::String(text.into()));
    let mut lines = LineProgram::new(ENCODING, Default::default(), folder, None, file.clone(), None);
    let file = lines.add_file(file, lines.default_directory(), None);
    lines.begin_sequence(Some(address("scale")));
    for (label, line) in [("scale", 1), ("body", 2), ("calls", 3), ("leaves", 4)] {
        let row = lines.row();
        (row.address_offset, row.file, row.line, row.prologue_end) = (offset(label), file, line, label == "body");
        lines.generate_row();
    }
    lines.end_sequence(offset("end"));

    let mut unit = Unit::new(ENCODING, lines);
    let root = unit.root();
    let extent = [(DW_AT_low_pc, Value::Address(address("scale"))), (DW_AT_high_pc, Value::Udata(offset("end")))];
    let texts = [(DW_AT_producer, "clang version 16.0.0"), (DW_AT_name, "scale.c"), (DW_AT_comp_dir, "/src")];
    let texts = texts.map(|(attribute, text)| (attribute, Value::String(text.into())));
    for (attribute, value) in
        texts.into_iter().chain(extent.clone()).chain([(DW_AT_language, Value::Language(DW_LANG_C99))])
    {
        unit.get_mut(root).set(attribute, value);
    }
    let [int, float] = [("int", DW_ATE_signed), ("float", DW_ATE_float)].map(|(name, encoding)| {
        let facts = vec![(DW_AT_byte_size, Value::Udata(4)), (DW_AT_encoding, Value::Encoding(encoding))];
        (DW_AT_type, Value::UnitRef(add(&mut unit, root, DW_TAG_base_type, name, facts)))
    });
    let pair = add(&mut unit, root, DW_TAG_array_type, "", vec![float.clone(), (DW_AT_GNU_vector, Value::Flag(true))]);
    add(&mut unit, pair, DW_TAG_subrange_type, "", vec![(DW_AT_count, Value::Udata(2))]);

    let register = |number| {
        let mut expression = Expression::new();
        expression.op_reg(Register(number));
        expression
    };
    let facts =
        [float.clone(), (DW_AT_frame_base, Value::Exprloc(register(11))), (DW_AT_prototyped, Value::Flag(true))];
    let function = add(&mut unit, root, DW_TAG_subprogram, "scale", extent.into_iter().chain(facts).collect());
    let mut spilled = Expression::new();
    spilled.op_fbreg(16);
    let pair = (DW_AT_type, Value::UnitRef(pair));
    for (tag, name, kind, places) in [
        (DW_TAG_formal_parameter, "count", &int, vec![("scale", "calls", register(0)), ("calls", "end", spilled)]),
        (
            DW_TAG_formal_parameter,
            "factor",
            &float,
            vec![("scale", "calls", register(15)), ("calls", "leaves", register(21))],
        ),
        (DW_TAG_variable, "bits", &float, vec![("calls", "leaves", register(7))]),
        (DW_TAG_variable, "both", &pair, vec![("calls", "leaves", register(43))]),
        (DW_TAG_variable, "scratch", &int, vec![("calls", "leaves", register(0))]),
    ] {
        let places = places.into_iter().map(|(from, to, data)| Location::OffsetPair {
            begin: offset(from),
            end: offset(to),
            data,
        });
        let location = Value::LocationListRef(unit.locations.add(write::LocationList(places.collect())));
        add(&mut unit, function, tag, name, vec![kind.clone(), (DW_AT_location, location)]);
    }
    let twice = add(&mut unit, root, DW_TAG_subprogram, "twice", vec![(DW_AT_inline, Value::Udata(1))]);
    let copy = [
        (DW_AT_low_pc, Value::Address(address("doubles"))),
        (DW_AT_high_pc, Value::Udata(4)),
        (DW_AT_abstract_origin, Value::UnitRef(twice)),
    ];
    add(&mut unit, function, DW_TAG_inlined_subroutine, "", copy.into());
    unit
}

/// A linked program whose only DWARF is that of one compiled function.
pub fn compiled_elf() -> Vec<u8> {
    let mut dwarf = write::Dwarf::new();
    dwarf.units.add(compiler_unit(&assemble(COMPILED)));
    let mut sections = write::Sections::new(write::EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut sections).unwrap();

    let scratch = crate::support::Scratch::new();
    let assembled = ipudbg::asm::build(&[scratch.file("scale.s", COMPILED).into()], &Default::default()).unwrap();
    let mut file = Builder::read(&assembled[..]).unwrap();
    file.sections.iter_mut().for_each(|section| section.delete = section.name.starts_with(b".debug"));
    let add_section = |id: gimli::SectionId, data: &mut write::EndianVec<_>| {
        let section = file.sections.add();
        (section.name, section.sh_type, section.sh_addralign) = (id.name().into(), object::elf::SHT_PROGBITS, 1);
        section.data = SectionData::Data(data.take().into());
        Ok::<(), ()>(())
    };
    sections.for_each_mut(add_section).unwrap();
    let mut bytes = Vec::new();
    file.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_signature_says_which_parameters_are_floats() {
    let program = ipudbg::image::Program::parse(&compiled_elf(), "scale.elf".as_ref()).unwrap();
    let image = program.image(Default::default());
    let parameters = image.signature(at(image, "scale")).unwrap().parameters;
    assert_eq!(parameters.iter().map(|each| (each.is_float, each.bytes)).collect::<Vec<_>>(), [(false, 4), (true, 4)]);
    assert_eq!(image.signature(at(image, "clobber")), None);
}

#[test]
fn a_breakpoint_on_a_function_covers_its_inlined_copies() {
    let scratch = crate::support::Scratch::new();
    let commands = ["break twice", "continue", "expect $pc == doubles"];
    scratch.script(&[&scratch.file("scale.elf", compiled_elf())], &commands).exits(0);
}
