//! Checks against the sample files in `../shared`. They fail when those are missing.

mod exchange;
mod objects;
mod package;
#[path = "../product/support.rs"]
mod support;

use std::path::{Path, PathBuf};

fn sample(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples").join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
