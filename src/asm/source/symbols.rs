//! The symbols of one source, while it is being read.

use super::Statement;
use super::expr::{DEEPEST, Expr};
use crate::asm::error::{Complaint, Problem};
use crate::asm::object::{Binding, Definition, Symbol, VERTEX_PREFIX, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Expressions and symbols are kept until linking, so this bounds the memory that they take.
const MOST_TERMS: usize = 1 << 21;

#[derive(Default)]
pub struct Symbols {
    pub all: Vec<Symbol>,
    /// The value of `.`.
    pub here: Option<Value>,
    named: FxHashMap<Rc<str>, usize>,
    /// Those made by `.set`, which may be set again.
    variables: FxHashSet<usize>,
    last_numbered: FxHashMap<u32, usize>,
    next_numbered: FxHashMap<u32, usize>,
    terms: usize,
}

impl Symbols {
    fn add(&mut self, symbol: Symbol) -> usize {
        self.all.push(symbol);
        self.all.len() - 1
    }

    /// Counts a number or a name, which was written at `offset`.
    pub fn count_term(&mut self, offset: usize) -> Result<(), Problem> {
        self.terms += 1;
        if self.terms > MOST_TERMS {
            return Err(Problem::new(offset, format!("the source has more than {MOST_TERMS} numbers and names")));
        }
        Ok(())
    }

    /// The symbol that `name` means at this point, whether or not it is defined yet.
    pub fn refer(&mut self, name: &str) -> usize {
        if name == "." {
            let definition = self.here.map_or(Definition::Undefined, Definition::Known);
            return self.add(Symbol { name: name.into(), definition, ..Symbol::default() });
        }
        if let Some(&symbol) = self.named.get(name) {
            return symbol;
        }
        // An unknown name is usually a slip, but sources name the compiler's vertices without declaring them.
        let binding = if name.starts_with(VERTEX_PREFIX) { Binding::Global } else { Binding::Local };
        let listed = !name.starts_with(".L");
        let symbol = self.add(Symbol { name: name.into(), binding, listed, ..Symbol::default() });
        self.named.insert(self.all[symbol].name.clone(), symbol);
        symbol
    }

    pub fn named(&mut self, name: &str) -> &mut Symbol {
        let symbol = self.refer(name);
        &mut self.all[symbol]
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.named.get(name).is_some_and(|&symbol| self.all[symbol].is_defined())
    }

    pub fn last_numbered(&self, label: u32) -> Option<usize> {
        self.last_numbered.get(&label).copied()
    }

    pub fn next_numbered(&mut self, label: u32) -> usize {
        *self.next_numbered.entry(label).or_insert_with(|| {
            self.all.push(Symbol { name: format!("{label}f").into(), ..Symbol::default() });
            self.all.len() - 1
        })
    }

    /// Defines `1:` as `value`.
    pub fn number(&mut self, label: u32, value: Value) {
        let symbol = self.next_numbered(label);
        self.all[symbol].definition = Definition::Known(value);
        self.next_numbered.remove(&label);
        self.last_numbered.insert(label, symbol);
    }

    /// Defines a name that must be new. It was written at `offset`.
    pub fn define(&mut self, name: &str, definition: Definition, offset: usize) -> Result<(), Problem> {
        let symbol = self.named(name);
        if symbol.is_defined() {
            return Err(Problem::new(offset, format!("{name} is already defined")));
        }
        symbol.definition = definition;
        Ok(())
    }

    /// `.set`. Earlier uses of the name keep its earlier value.
    pub fn assign(&mut self, name: &str, expr: Expr, statement: &Statement, offset: usize) -> Result<(), Problem> {
        let definition = match self.evaluate(&expr) {
            Ok(value) => Definition::Known(value),
            Err(_) => Definition::Formula(Rc::new((expr, statement.clone()))),
        };
        let mut symbol = self.refer(name);
        if self.variables.remove(&symbol) {
            let old = &mut self.all[symbol];
            let new = Symbol { definition: Definition::Undefined, ..old.clone() };
            (old.listed, old.binding) = (false, Binding::Local);
            self.named.insert(new.name.clone(), self.all.len());
            symbol = self.add(new);
        }
        self.variables.insert(symbol);
        self.define(name, definition, offset)
    }

    /// The value of `expr`, from what has been read so far.
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Value, Problem> {
        self.evaluate_within(expr, DEEPEST)
    }

    fn evaluate_within(&mut self, expr: &Expr, depth: usize) -> Result<Value, Problem> {
        let lookup = |symbol: usize, offset| {
            let value = match self.all[symbol].definition.clone() {
                Definition::Known(value) => return Ok(value),
                Definition::Formula(formula) if depth > 0 => self.evaluate_within(&formula.0, depth - 1).ok(),
                _ => None,
            };
            let symbol = &mut self.all[symbol];
            let unknown = || Problem::new(offset, format!("the value of {} is not known at this point", symbol.name));
            let value = value.ok_or_else(unknown)?;
            symbol.definition = Definition::Known(value);
            Ok(value)
        };
        expr.evaluate(lookup, |problem| problem)
    }

    /// The value of `expr`, which must be a plain number by now.
    pub fn constant(&mut self, expr: &Expr) -> Result<i64, Problem> {
        match self.evaluate(expr)? {
            Value { section: None, number } => Ok(number),
            _ => Err(Complaint::new("expected a constant, found an address")
                .hint("the difference of two labels in one section is a constant")
                .at(expr.offset)),
        }
    }
}
