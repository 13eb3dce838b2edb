//! The assembler and the linker: source and objects in, an IPU21 ELF out.

mod codelets;
mod entry;
mod error;
mod header;
mod input;
mod link;
mod object;
mod preprocess;
mod read_object;
mod relocation;
mod runtime;
mod source;

pub use entry::{Entry, RunOn};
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
    /// A function or vertex to run in place of the program's own start.
    pub entry: Option<Entry>,
    /// Bytes of stack for each context, where ipudbg provides the stacks. The default is 4096.
    pub stack: Option<u32>,
    /// Objects or sources that a finished program was linked from, for their symbols and lines.
    pub symbols: Vec<PathBuf>,
    /// JSON maps that name ranges on each tile.
    pub map: Vec<PathBuf>,
}

/// The program that these files make: one linked ELF file or package, or any number of sources,
/// objects and `.gp` files.
pub fn load(paths: &[PathBuf], options: &LoadOptions) -> Result<Program, LoadError> {
    let inputs = open(paths)?;
    let mut program = match &inputs[..] {
        [] => Program::default(),
        [input] if input.format() == Format::Finished && options.entry.is_none() => {
            Program::parse(input.bytes(), input.path)?
        }
        _ => program(link(objects(&inputs, options)?, options)?, &paths[0])?,
    };
    let is_compiled = inputs.first().is_some_and(|input| matches!(input.format(), Format::Object | Format::Codelets));
    if is_compiled && options.entry.is_none() && program.image(Default::default()).address_of("_start").is_none() {
        program.add_notice("there is no _start; to run one function or vertex, use --entry SYMBOL".into());
    }
    for input in open(&options.symbols)? {
        add_symbols(&mut program, input, options)?;
    }
    for input in open(&options.map)? {
        program.add_map(input.bytes(), input.path)?;
    }
    Ok(program)
}

fn add_symbols(program: &mut Program, input: Input, options: &LoadOptions) -> Result<(), LoadError> {
    const SHOWN: usize = 8;
    let path = input.path;
    if input.format() == Format::Finished {
        return Ok(program.add_symbols(input.bytes(), path)?);
    }
    let objects = objects(&[input], options)?;
    let (Some(found), lost) = Linked::overlay(&objects, program)? else {
        return Err(LoadError::Object(
            Complaint::new(format!("cannot use {}: none of its code is in the program", path.display()))
                .hint("give the very file that the program was linked from"),
        ));
    };
    if !lost.is_empty() {
        let (shown, more) =
            (lost[..lost.len().min(SHOWN)].join(", "), if lost.len() > SHOWN { " and more" } else { "" });
        program.add_notice(format!(
            "{}: not found in the program, so left without symbols: {shown}{more}",
            path.display()
        ));
    }
    Ok(program.add_symbols(&found.elf()?, path)?)
}

/// The linked ELF file that these sources, objects and `.gp` files make.
pub fn build(paths: &[PathBuf], options: &LoadOptions) -> Result<Vec<u8>, LoadError> {
    Ok(build_with_notices(paths, options)?.0)
}

/// As [`build`], with what the user should be told: symbols that no file defines, and `.warning`s.
pub fn build_with_notices(paths: &[PathBuf], options: &LoadOptions) -> Result<(Vec<u8>, Vec<String>), LoadError> {
    let linked = link(objects(&open(paths)?, options)?, options)?;
    Ok((linked.elf()?, linked.notices))
}

/// The program that this source makes. `name` is its path in errors and in the line table.
pub fn load_source(name: &str, text: &str) -> Result<Program, LoadError> {
    let text = crate::text::decode(text.as_bytes());
    let source = Source { origin: Some(memory::LOAD_ADDRESS), ..Source::new(Path::new(name), &text) };
    program(link(vec![source.assemble()?], &LoadOptions::default())?, source.path)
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
        let name = input.path.display().to_string();
        let unusable = |cause: &str| Complaint::new(format!("cannot use {name}: {cause}"));
        let read = match input.format() {
            Format::Source => Ok(vec![assemble(input, options, origin)?]),
            Format::Object => read_object::parse(input.bytes(), name.clone()).map(|object| vec![object]),
            Format::Codelets => codelets::parse(input.bytes(), &name),
            Format::Finished => {
                // A foreign or damaged file is better named as that.
                Program::parse(input.bytes(), input.path)?;
                return Err(LoadError::Object(
                    unusable("it is already linked, expected a source, an object or a .gp file")
                        .hint("a linked program runs alone, from its own start"),
                ));
            }
        };
        objects.extend(read.map_err(|defect| LoadError::Object(unusable(&defect.0)))?);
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

/// Assembles text that ipudbg wrote.
fn generate(name: &str, text: &str) -> Result<Object, LoadError> {
    Ok(Object { generated: true, ..Source::new(Path::new(name), text).assemble()? })
}

fn link(objects: Vec<Object>, options: &LoadOptions) -> Result<Linked, LoadError> {
    let stack = options.stack.unwrap_or(runtime::DEFAULT_STACK);
    if stack > runtime::LARGEST_STACK || !stack.is_multiple_of(8) {
        let message = format!("--stack is {stack}, expected a multiple of 8 up to {}", runtime::LARGEST_STACK);
        return Err(LoadError::Entry(Complaint::new(message)));
    }
    match &options.entry {
        Some(entry) => entry.link(objects, stack),
        None => link_from(objects, "_start", stack),
    }
}

fn link_from(mut objects: Vec<Object>, start: &str, stack: u32) -> Result<Linked, LoadError> {
    objects.push(runtime::supply(&objects, stack)?);
    let names = Names::new(&objects)?;
    Linked::new(&names, names.find(start))
}

fn program(linked: Linked, path: &Path) -> Result<Program, LoadError> {
    let mut program = Program::parse(&linked.elf()?, path)?;
    linked.notices.into_iter().for_each(|notice| program.add_notice(notice));
    Ok(program)
}
