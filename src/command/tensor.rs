//! The command that shows tensors.

mod print;

use super::{Call, Command, CommandError, Outcome, Report, files, words};
use crate::arch::{Address, Thread, TileSet, memory, tiles};
use crate::inspect::tensor::{Array, Gathered, Shard, Tensor, TensorError, Tolerance};
use crate::text::printable;
use print::{Compared, Heading, Listed, Moved, Summed};
use std::path::Path;

pub(super) const COMMANDS: &[Command] = &[Command::new(
    "tensor",
    "[NAME [save|load|compare FILE | = TYPE SHAPE SHARD...]]",
    run,
)
.help("gather an array from its tiles: sum it up, save, load or compare it", "tensor rows = u32 6x4 0:table")
.details(
    "With no NAME it lists the tensors. Files are NumPy's .npy, and `compare` takes `atol X` and `rtol X` after \
         its file. A SHARD is TILES:ADDRESS or TILES:ADDRESS:ELEMENTS. A package does not record element order, so \
         its tensors are in storage order.",
)];

/// A whole chip of bytes, each widened to eight.
const LARGEST_FILE: usize = 8 * tiles::COUNT as usize * (memory::END - memory::BASE) as usize;
const MOST_SHARDS: usize = 1 << 16;

impl From<TensorError> for CommandError {
    fn from(error: TensorError) -> Self {
        match error {
            TensorError::Unsuitable { cause, hint } => Self::input(cause).hint_if(hint),
            TensorError::Session(error) => error.into(),
        }
    }
}

fn run(call: &mut Call, arguments: &str) -> Outcome {
    if arguments.is_empty() {
        return Ok(Report::new(list(call)));
    }
    // A name is quoted as a file's is, since a package's may have spaces.
    let (name, rest) = match words::assignment(arguments) {
        Some((name, layout)) if words::first(name).1.is_empty() => return define(call, name, layout),
        _ => words::file(arguments)?,
    };
    let tensor = find(call, &name.to_string_lossy())?;
    let (verb, rest) = words::first(rest);
    match &*verb.to_ascii_lowercase() {
        "" => Ok(Report::new(Summed { heading: Heading::of(&tensor), summary: gather(call, &tensor)?.summary() })),
        "save" => save(call, &tensor, rest),
        "load" => load(call, &tensor, rest),
        "compare" => compare(call, &tensor, rest),
        _ => Err(words::unknown("action", verb, ["save", "load", "compare"])),
    }
}

fn list(call: &Call) -> Listed {
    let own = &call.state.tensors;
    let bindings = call.session.program().bindings().iter().filter(|binding| !own.contains_key(&*binding.name));
    Listed { tensors: bindings.map(Heading::of_binding).chain(own.values().map(Heading::of)).collect() }
}

fn find(call: &Call, name: &str) -> Result<Tensor, CommandError> {
    if let Some(own) = call.state.tensors.get(name) {
        return Ok(own.clone());
    }
    if let Some(binding) = call.session.program().bindings().iter().find(|binding| *binding.name == *name) {
        return Ok(Tensor::of_binding(binding)?);
    }
    let error = words::unknown("tensor", name, list(call).tensors.into_iter().map(|heading| heading.name));
    let hint = error
        .next_step()
        .unwrap_or(format!("`tensor` lists them, and `tensor {name} = f32 4x24 0-3:ADDRESS` lays one out"));
    Err(error.hint(hint))
}

fn gather<'t>(call: &mut Call, tensor: &'t Tensor) -> Result<Gathered<'t>, CommandError> {
    call.with_progress("reading the tensor", |session, progress| tensor.gather(session, progress))
}

/// `NAME = TYPE SHAPE SHARD...`.
fn define(call: &mut Call, name: &str, layout: &str) -> Outcome {
    let [element, shape, shard_texts @ ..] = &layout.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(CommandError::usage());
    };
    if name.is_empty() || shard_texts.is_empty() {
        return Err(CommandError::usage());
    }
    let lengths = shape.split(['x', 'X']).map(|length| length.parse().ok().filter(|&length| length > 0));
    let wrong_shape = || CommandError::input(format!("{shape:?} is not a shape: expected one such as 4x24"));
    let (element, shape) = (element.parse()?, lengths.collect::<Option<_>>().ok_or_else(wrong_shape)?);
    let mut shards = Vec::new();
    for text in shard_texts {
        shards.extend(parse_shards(call, text)?);
        if shards.len() > MOST_SHARDS {
            return Err(CommandError::input(format!("a tensor has at most {MOST_SHARDS} parts")));
        }
    }
    let tensor = Tensor::of_shards(name, element, shape, &shards)?;
    let heading = Heading::of(&tensor);
    call.state.tensors.insert(name.into(), tensor);
    Ok(Report::new(heading))
}

/// `TILES:ADDRESS` or `TILES:ADDRESS:ELEMENTS`.
fn parse_shards(call: &mut Call, text: &str) -> Result<Vec<Shard>, CommandError> {
    let wrong = || CommandError::input(format!("{text:?} is not a shard: expected TILES:ADDRESS, as in 0-3:0x60000"));
    let (tiles, rest) = text.split_once(':').filter(|(tiles, _)| !tiles.is_empty()).ok_or_else(wrong)?;
    // A C++ name has two colons.
    let (address, elements) = match rest.rsplit_once(':').filter(|(address, _)| !address.ends_with(':')) {
        Some((address, elements)) => (address, Some(call.count(elements)?.into())),
        None => (rest, None),
    };
    let tiles: TileSet = call.tiles(tiles)?;
    let (threads, address): (Vec<_>, _) =
        (tiles.iter().map(Thread::supervisor).collect(), call.portable_expression(address)?);
    let addresses = call.session.looking(|session| session.evaluate(&threads, &address));
    tiles
        .iter()
        .zip(addresses)
        .map(|(tile, address)| Ok(Shard { tile, address: Address(address? as u32), elements }))
        .collect()
}

fn read_array(path: &Path) -> Result<Array, CommandError> {
    // Something that is no plain file has no size to go by, and may never end.
    const LONGEST_STREAM: usize = 64 << 20;
    let file = files::read(path, if path.is_file() { LARGEST_FILE } else { LONGEST_STREAM })?;
    Array::parse(file).map_err(|error| match error {
        TensorError::Unsuitable { cause, hint } => {
            CommandError::input(format!("cannot use {}: {cause}", path.display())).hint_if(hint)
        }
        other => other.into(),
    })
}

fn moved(verb: &'static str, tensor: &Tensor, path: &Path) -> Report {
    Report::new(Moved { verb, heading: Heading::of(tensor), file: printable(&path.to_string_lossy()).into() })
}

fn save(call: &mut Call, tensor: &Tensor, arguments: &str) -> Outcome {
    let (path, rest) = call.file(arguments)?;
    words::none(rest)?;
    let file = gather(call, tensor)?.into_array()?.to_file().map_err(CommandError::file("write", &path))?;
    files::save(&path, &file)?;
    Ok(moved("saved to", tensor, &path))
}

fn load(call: &mut Call, tensor: &Tensor, arguments: &str) -> Outcome {
    let (path, rest) = call.file(arguments)?;
    words::none(rest)?;
    tensor.load(call.session, &read_array(&path)?)?;
    Ok(moved("loaded from", tensor, &path))
}

fn compare(call: &mut Call, tensor: &Tensor, arguments: &str) -> Outcome {
    let (path, rest) = call.file(arguments)?;
    let (rest, given) = words::clauses(rest, ["atol", "rtol"])?;
    words::none(rest)?;
    let bound = |text: Option<&str>| {
        let text = text.unwrap_or("0");
        let wrong = || CommandError::input(format!("{text:?} is not a tolerance: expected a number such as 1e-3"));
        text.parse().ok().filter(|bound: &f64| bound.is_finite() && *bound >= 0.0).ok_or_else(wrong)
    };
    let tolerance = match given {
        [None, None] => Tolerance::usual_for(tensor.element),
        [atol, rtol] => Tolerance { atol: bound(atol)?, rtol: bound(rtol)? },
    };
    let array = read_array(&path)?;
    let comparison = gather(call, tensor)?.compare(&array, tolerance)?;
    let failure = (comparison.differing > 0).then(|| {
        let (differing, all) = (comparison.differing, tensor.elements());
        let (name, tiles) = (&tensor.name, comparison.differing_tiles.phrase());
        CommandError::check(format!(
            "{name} differs from {} in {differing} of {all} elements, on {tiles}",
            path.display()
        ))
        .hint_if(comparison.only_order_differs.then_some("both hold the same values, in another order"))
    });
    let report = Report::new(Compared { heading: Heading::of(tensor), comparison });
    match failure {
        Some(failure) => Err(failure.with_details(report)),
        None => Ok(report),
    }
}
