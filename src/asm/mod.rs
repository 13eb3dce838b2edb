//! The assembler and the linker: source and objects in, an IPU21 ELF out.

mod error;
mod header;
mod input;
mod link;
mod object;
mod preprocess;
mod relocation;
mod source;

pub use error::{Complaint, LoadError, SourceError};

use self::object::Object;
use crate::arch::memory;
use crate::image::Program;
use input::{Format, Input};
use link::{Linked, Names};
use source::Source;
use std::path::{Path, PathBuf};

/// How to make a program from its files.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Folders to search for included files.
    pub include: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`, for the C preprocessor.
    pub define: Vec<String>,
}

/// The program that these files make: one linked ELF file or package, or any number of sources,
/// objects and `.gp` files.
pub fn load(paths: &[PathBuf], options: &LoadOptions) -> Result<Program, LoadError> {
    let inputs = open(paths)?;
    match &inputs[..] {
        [] => Ok(Program::default()),
        [input] if input.format() == Format::Finished => Ok(Program::parse(input.bytes(), input.path)?),
        _ => program(link(objects(&inputs, options)?)?, &paths[0]),
    }
}

/// The linked ELF file that these sources, objects and `.gp` files make.
pub fn build(paths: &[PathBuf], options: &LoadOptions) -> Result<Vec<u8>, LoadError> {
    link(objects(&open(paths)?, options)?)?.elf()
}

/// The program that this source makes. `name` is its path in errors and in the line table.
pub fn load_source(name: &str, text: &str) -> Result<Program, LoadError> {
    let text = crate::text::decode(text.as_bytes());
    let source = Source { origin: Some(memory::LOAD_ADDRESS), ..Source::new(Path::new(name), &text) };
    program(link(vec![source.assemble()?])?, source.path)
}

/// The word for one instruction. `symbols` gives the address of each name in it.
pub fn instruction(text: &str, symbols: &dyn Fn(&str) -> Option<u32>) -> Result<u32, LoadError> {
    source::encode(text, symbols).map_err(|problem| LoadError::Instruction(*problem.complaint))
}

fn open(paths: &[PathBuf]) -> Result<Vec<Input<'_>>, LoadError> {
    paths.iter().map(|path| Input::open(path)).collect()
}

fn objects(inputs: &[Input], options: &LoadOptions) -> Result<Vec<Object>, LoadError> {
    let mut objects = Vec::new();
    for input in inputs {
        let origin = objects.is_empty().then_some(memory::LOAD_ADDRESS);
        objects.push(assemble(input, options, origin)?);
    }
    Ok(objects)
}

fn assemble(input: &Input, options: &LoadOptions, origin: Option<u32>) -> Result<Object, LoadError> {
    let mut text = input.text()?;
    let preprocessed = preprocess::is_wanted(input.path, &text, options);
    if preprocessed {
        text = preprocess::run(input.path, options)?.into();
    }
    Ok(Source { path: input.path, text: &text, preprocessed, include: &options.include, origin }.assemble()?)
}

fn link(objects: Vec<Object>) -> Result<Linked, LoadError> {
    let names = Names::new(&objects)?;
    Linked::new(&names, names.find("_start"))
}

fn program(linked: Linked, path: &Path) -> Result<Program, LoadError> {
    let mut program = Program::parse(&linked.elf()?, path)?;
    linked.notices.into_iter().for_each(|notice| program.add_notice(notice));
    Ok(program)
}
