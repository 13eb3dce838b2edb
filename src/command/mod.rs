//! The command language.

mod error;
pub(crate) mod files;
mod report;
pub(crate) mod style;

pub use error::{CommandError, Failure};
pub use report::{Console, Outcome, Report};

struct Command {
    example: &'static str,
}
impl Command {
    fn synopsis(&self) -> String {
        String::new()
    }
}
