//! Cap'n Proto structs, read by position: the schema is small, and generating code for it would need a C++ tool.

use crate::image::error::Defect;
use capnp::private::layout::{PointerBuilder, PointerReader, StructBuilder, StructReader, StructSize};
use capnp::traits::{FromPointerReader, HasStructSize, IntoInternalStructReader, OwnedStruct, SetterInput};
use capnp::{any_pointer, introspect, struct_list};

impl From<capnp::Error> for Defect {
    fn from(error: capnp::Error) -> Self {
        Self(format!("the package is damaged ({error})"))
    }
}

/// A struct of any type. A field that it lacks reads as zero or empty.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a>(StructReader<'a>);

impl<'a> Record<'a> {
    pub fn u32(self, byte_offset: usize) -> u32 {
        self.0.get_data_field(byte_offset / size_of::<u32>())
    }

    pub fn u64(self, byte_offset: usize) -> u64 {
        self.0.get_data_field(byte_offset / size_of::<u64>())
    }

    /// What a pointer leads to, as any of capnp's readers.
    pub fn get<T: FromPointerReader<'a>>(self, pointer: usize) -> capnp::Result<T> {
        any_pointer::Reader::new(self.0.get_pointer_field(pointer)).get_as()
    }

    pub fn text(self, pointer: usize) -> capnp::Result<&'a str> {
        Ok(self.get::<capnp::text::Reader<'a>>(pointer)?.to_str()?)
    }

    pub fn list(self, pointer: usize) -> capnp::Result<impl Iterator<Item = Self> + use<'a>> {
        Ok(self.get::<struct_list::Reader<'a, AnyStruct>>(pointer)?.iter())
    }
}

impl<'a> FromPointerReader<'a> for Record<'a> {
    fn get_from_pointer(reader: &PointerReader<'a>, default: Option<&'a [capnp::Word]>) -> capnp::Result<Self> {
        reader.get_struct(default).map(Self)
    }
}

/// capnp reads a list of structs only through the traits that generated code has. The rest of this file is those.
struct AnyStruct;

impl OwnedStruct for AnyStruct {
    type Reader<'a> = Record<'a>;
    type Builder<'a> = Self;
}

impl introspect::Introspect for AnyStruct {
    fn introspect() -> introspect::Type {
        introspect::TypeVariant::AnyPointer.into()
    }
}

impl HasStructSize for AnyStruct {
    const STRUCT_SIZE: StructSize = StructSize { data: 0, pointers: 0 };
}

impl From<StructBuilder<'_>> for AnyStruct {
    fn from(_: StructBuilder<'_>) -> Self {
        Self
    }
}

impl<'a> From<StructReader<'a>> for Record<'a> {
    fn from(reader: StructReader<'a>) -> Self {
        Self(reader)
    }
}

impl<'a> IntoInternalStructReader<'a> for Record<'a> {
    fn into_internal_struct_reader(self) -> StructReader<'a> {
        self.0
    }
}

impl SetterInput<AnyStruct> for Record<'_> {
    fn set_pointer_builder(mut builder: PointerBuilder<'_>, input: Self, canonicalize: bool) -> capnp::Result<()> {
        builder.set_struct(&input.0, canonicalize)
    }
}
