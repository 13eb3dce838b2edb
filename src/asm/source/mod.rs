//! The assembler. One pass gives each statement its place; values are filled in by the linker, so an
//! operand may be any expression of any address.

mod alias;
mod arguments;
mod code;
mod condition;
mod cursor;
mod data;
mod directive;
mod expand;
mod expr;
mod instruction;
mod layout;
mod number;
mod operand;
pub mod patch;
mod statement;
mod symbols;

pub use cursor::Cursor;
pub use expand::MOST_BYTES;
pub use expr::{DEEPEST, Expr};
pub use layout::{TILE_BYTES, fill_with_nops};
pub use number::Float;
pub use patch::Patch;
pub use statement::{Files, Location, Statement};
pub use symbols::Symbols;

use super::error::{Complaint, Problem, SourceError};
use super::object::{Definition, Object, Section, Value};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Text to assemble.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// The text is the C preprocessor's output for the file.
    pub preprocessed: bool,
    /// Folders for `.include`.
    pub include: &'a [PathBuf],
    /// The address of `.text`, if that is known, so that alignment inside it does not move its start.
    pub origin: Option<u32>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, preprocessed: false, include: &[], origin: None }
    }

    pub fn assemble(self) -> Result<Object, Box<SourceError>> {
        let mut assembler = Assembler::new(self);
        let statements = assembler.files.split(self.path, self.text, self.preprocessed)?;
        match assembler.run(statements) {
            Ok(()) => Ok(Object {
                name: self.path.display().to_string(),
                sections: assembler.sections,
                symbols: assembler.symbols.all,
                files: assembler.files,
                notices: assembler.notices.into_iter().collect(),
                generated: false,
            }),
            Err(problem) => Err(assembler.files.error(&assembler.statement, problem)),
        }
    }
}

/// The word for one instruction. `lookup` gives the address of a symbol.
pub fn encode(text: &str, lookup: &dyn Fn(&str) -> Option<u32>) -> Result<u32, Problem> {
    let (mut cursor, mut symbols) = (Cursor::new(text), Symbols::default());
    let mnemonic = cursor.word().to_ascii_lowercase();
    if mnemonic.is_empty() {
        return Err(cursor.expected("an instruction"));
    }
    let draft = instruction::Draft::new(&mnemonic, instruction::operands(&mut cursor, &mut symbols)?)?;
    let symbol = |symbol: usize, offset| {
        let name = &symbols.all[symbol].name;
        let address = lookup(name).ok_or_else(|| Complaint::new(format!("{name} is not defined")).at(offset))?;
        Ok(Value::absolute(address.into()))
    };
    let values = draft.values.iter().map(|expr| Ok(expr.evaluate(symbol, |problem| problem)?.number));
    draft.encode(&values.collect::<Result<Vec<_>, Problem>>()?)
}

struct Assembler<'a> {
    files: Files,
    include: &'a [PathBuf],
    expander: expand::Expander,
    conditionals: Vec<condition::Conditional>,
    /// The statement being assembled, and the one to blame for a problem.
    statement: Statement,
    symbols: Symbols,
    /// Each `.size`, which may use labels that come later.
    sizes: Vec<(usize, Expr, Statement)>,
    sections: Vec<Section>,
    section_numbers: rustc_hash::FxHashMap<String, usize>,
    current: usize,
    previous: usize,
    pushed: Vec<(usize, usize)>,
    total_bytes: u64,
    bundle: Option<code::OpenBundle>,
    optimize: bool,
    notices: BTreeSet<String>,
}

impl<'a> Assembler<'a> {
    fn new(source: Source<'a>) -> Self {
        let mut assembler = Self {
            files: Files::default(),
            include: source.include,
            expander: expand::Expander::default(),
            conditionals: Vec::new(),
            statement: Statement { text: "".into(), location: Location::default(), column: 0, expansion: None },
            symbols: Symbols::default(),
            sizes: Vec::new(),
            sections: Vec::new(),
            section_numbers: Default::default(),
            current: 0,
            previous: 0,
            pushed: Vec::new(),
            total_bytes: 0,
            bundle: None,
            optimize: false,
            notices: BTreeSet::new(),
        };
        assembler.enter(".text", None);
        assembler.section().address = source.origin;
        assembler
    }

    fn run(&mut self, statements: Vec<Statement>) -> Result<(), Problem> {
        self.expander.push(statements, 1, None)?;
        while let Some(statement) = self.expander.next() {
            let text = statement.text.clone();
            self.statement = statement;
            self.symbols.here = Some(self.here());
            self.obey(&mut Cursor::new(&text))?;
        }
        let unclosed = (self.bundle.take().map(|bundle| (bundle.brace, "this bundle has no closing }")))
            .or(self.conditionals.pop().map(|conditional| (conditional.opening, "this conditional has no .endif")));
        if let Some((statement, message)) = unclosed {
            self.statement = statement;
            return Err(Problem::new(0, message));
        }
        for (symbol, size, statement) in std::mem::take(&mut self.sizes) {
            self.statement = statement;
            self.symbols.all[symbol].size = within(self.symbols.constant(&size)?, 0..=TILE_BYTES.into(), &size)? as u32;
        }
        Ok(())
    }

    fn obey(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        let mut start = *cursor;
        let word = cursor.word();
        let is_label = cursor.rest() == ":";
        let directive = (word.starts_with('.') && !is_label).then(|| word.to_ascii_lowercase());
        if directive.as_ref().map_or(Ok(false), |name| self.conditional(name, cursor))? || self.is_skipping() {
            return Ok(());
        }
        if is_label || (word.is_empty() && cursor.rest().ends_with("\":")) {
            return self.label(&mut start);
        } else if !word.is_empty() && !cursor.rest().starts_with("==") && cursor.eat("=") {
            self.assign(&start.name()?, cursor, 0)?;
        } else if self.use_macro(word, cursor)? {
        } else if let Some(name) = directive {
            self.directive(&name, cursor)?;
        } else if !word.is_empty() {
            self.instruction(word, cursor)?;
        } else if cursor.eat("{") {
            self.open_bundle()?;
        } else if cursor.eat("}") {
            self.close_bundle()?;
        } else if !cursor.is_done() {
            return Err(cursor.expected("an instruction, a directive or a label"));
        }
        cursor.finish()
    }

    fn label(&mut self, cursor: &mut Cursor) -> Result<(), Problem> {
        if let Ok(number) = cursor.rest().trim_end_matches(':').trim_end().parse() {
            self.symbols.number(number, self.here());
            return Ok(());
        }
        self.symbols.define(&cursor.name()?, Definition::Known(self.here()), 0)
    }

    fn assign(&mut self, name: &str, cursor: &mut Cursor, offset: usize) -> Result<(), Problem> {
        if name == "." {
            return self.origin(cursor);
        }
        let value = self.expr(cursor)?;
        self.symbols.assign(name, value, &self.statement, offset)
    }

    fn expr(&mut self, cursor: &mut Cursor) -> Result<Expr, Problem> {
        Expr::parse(cursor, &mut self.symbols)
    }

    /// Reads an expression whose value must be known by now.
    fn constant(&mut self, cursor: &mut Cursor) -> Result<i64, Problem> {
        self.bounded(cursor, i64::MIN..=i64::MAX)
    }

    fn bounded(&mut self, cursor: &mut Cursor, range: RangeInclusive<i64>) -> Result<i64, Problem> {
        let expr = self.expr(cursor)?;
        within(self.symbols.constant(&expr)?, range, &expr)
    }

    /// Reads `, constant` if it is there. The constant may be left out before another comma.
    fn optional(&mut self, cursor: &mut Cursor, range: RangeInclusive<i64>) -> Result<Option<i64>, Problem> {
        (cursor.eat(",") && !cursor.rest().starts_with(',')).then(|| self.bounded(cursor, range)).transpose()
    }
}

fn within(value: i64, range: RangeInclusive<i64>, expr: &Expr) -> Result<i64, Problem> {
    if !range.contains(&value) {
        let (lowest, highest) = range.into_inner();
        return Err(Problem::new(expr.offset, format!("{value} is out of range: expected {lowest} to {highest}")));
    }
    Ok(value)
}
