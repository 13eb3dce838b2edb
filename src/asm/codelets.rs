//! Reads a `.gp` file: a packed Cap'n Proto message that holds objects for several targets.

use super::object::Object;
use super::read_object::{self, Defect};
use crate::image::Record;
use capnp::message::ReaderOptions;

/// The targets whose code runs on an IPU21, best first.
const TARGETS: [&str; 2] = ["ipu21", "ipu2"];
const MOST_TARGETS: usize = 64;
const MOST_OBJECTS: usize = 256;
const MOST_WORDS: usize = (128 << 20) / 8;

/// Pointer slots of the root, and of each target in its list.
const TARGET_LIST: usize = 0;
const TARGET_NAME: usize = 0;
const OBJECTS: usize = 3;

pub fn parse(bytes: &[u8], name: &str) -> Result<Vec<Object>, Defect> {
    let damaged = |error: capnp::Error| Defect(format!("it is truncated, or not a .gp file ({error})"));
    // Packing turns 2 bytes into at most 256 words.
    let most = Some(MOST_WORDS.min(128 * bytes.len()));
    let message = capnp::serialize_packed::read_message(bytes, *ReaderOptions::new().traversal_limit_in_words(most));
    let message = message.map_err(damaged)?;
    let targets = message.get_root::<Record>().and_then(|root| root.list(TARGET_LIST)).map_err(damaged)?;
    let targets = targets.take(MOST_TARGETS).map(|target| Ok((target.text(TARGET_NAME)?, target)));
    let targets: Vec<_> = targets.collect::<Result<_, _>>().map_err(damaged)?;
    let Some(best) = TARGETS.into_iter().find(|wanted| targets.iter().any(|(name, _)| name == wanted)) else {
        let found: Vec<_> = targets.iter().map(|(name, _)| *name).collect();
        let found = if found.is_empty() { "no target".into() } else { found.join(", ") };
        return Err(Defect(format!("it has code for {found}, expected {}", TARGETS.join(" or "))));
    };
    let mut objects = Vec::new();
    for (_, target) in targets.iter().filter(|(name, _)| *name == best) {
        for file in target.get::<capnp::data_list::Reader>(OBJECTS).map_err(damaged)? {
            if objects.len() == MOST_OBJECTS {
                return Err(Defect(format!("it holds more than {MOST_OBJECTS} objects")));
            }
            let name = if objects.is_empty() { name.into() } else { format!("{name} (object {})", objects.len() + 1) };
            objects.push(read_object::parse(file.map_err(damaged)?, name)?);
        }
    }
    Ok(objects)
}
