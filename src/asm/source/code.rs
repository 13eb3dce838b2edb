//! Places instructions and bundles.

use super::expr::Operator;
use super::instruction::{self, Draft, Operands};
use super::operand::Operand;
use super::patch::Content;
use super::{Assembler, Cursor, Statement};
use crate::asm::error::Problem;
use crate::isa::{Kind, Lane, Op, rows};

/// A bundle whose closing brace has not been read.
pub struct OpenBundle {
    pub brace: Statement,
    halves: Vec<Half>,
}

struct Half {
    draft: Draft,
    statement: Statement,
    is_filler: bool,
}

impl Assembler<'_> {
    pub(super) fn instruction(&mut self, word: &str, cursor: &mut Cursor) -> Result<(), Problem> {
        let mnemonic = word.to_ascii_lowercase();
        let draft = match instruction::operands(cursor, &mut self.symbols) {
            Ok(operands) if mnemonic == "ldconst" && self.bundle.is_none() && operands.len() == 2 => {
                return self.load_constant(operands);
            }
            operands => operands.and_then(|operands| Draft::new(&mnemonic, operands)),
        };
        let draft = draft.map_err(|problem| match instruction::is_mnemonic(&mnemonic) {
            true => problem,
            false => instruction::unknown(
                word,
                instruction::mnemonics().map(|name| -> &str { name }).chain(self.expander.names()),
            ),
        })?;
        let statement = self.statement.clone();
        let Some(bundle) = &mut self.bundle else { return self.issue([(draft, statement)]) };
        if bundle.halves.len() == 2 {
            return Err(Problem::new(0, "a bundle holds exactly two instructions").hint("close it with }"));
        }
        if !draft.row().coissue {
            return Err(Problem::new(0, format!("{mnemonic} cannot be in a bundle")));
        }
        bundle.halves.push(Half { draft, statement, is_filler: mnemonic == "fnop" });
        Ok(())
    }

    /// `ldconst`: the low 20 bits, then the rest unless it is known to be zero.
    fn load_constant(&mut self, operands: Operands) -> Result<(), Problem> {
        let (register, value) = (operands[0].clone(), operands[1].clone().into_expr());
        if !matches!(register.kind(), Some(Kind::M | Kind::A)) || operands[1].kind().is_some() {
            return Draft::new("ldconst", operands).map(drop);
        }
        let low_bits = (1 << rows::SETZI_MMMN_ZI.operands[1].width()) - 1;
        let known = self.symbols.evaluate(&value).ok();
        if let Some(known) = known {
            super::patch::store(&mut [0; 4], known.number, value.offset)?;
        }
        let part = |mask| Operand::Value(value.clone().then(Operator::And, mask));
        let low = Draft::new("setzi", [register.clone(), part(low_bits)].into())?;
        self.issue([(low, self.statement.clone())])?;
        // An address in a tile has 20 bits, also with a small offset.
        if known
            .is_some_and(|known| known.number & !low_bits == 0 && (known.section.is_none() || known.number < 1 << 16))
        {
            return Ok(());
        }
        let high = Draft::new("or", [register.clone(), register, part(!low_bits)].into())?;
        self.issue([(high, self.statement.clone())])
    }

    pub(super) fn open_bundle(&mut self) -> Result<(), Problem> {
        match self.bundle.replace(OpenBundle { brace: self.statement.clone(), halves: Vec::new() }) {
            Some(_) => Err(Problem::new(0, "a bundle cannot start inside a bundle")),
            None => Ok(()),
        }
    }

    pub(super) fn close_bundle(&mut self) -> Result<(), Problem> {
        let bundle = self.bundle.take().ok_or_else(|| Problem::new(0, "this } closes no bundle"))?;
        let [mut main, mut aux] = <[Half; 2]>::try_from(bundle.halves).map_err(|halves| {
            Problem::new(0, format!("a bundle holds exactly two instructions, and this has {}", halves.len()))
                .hint("fill the main lane with nop, or the aux lane with fnop")
        })?;
        self.statement = main.statement.clone();
        match (main.draft.row().lane, aux.draft.row().lane) {
            (Lane::Main, Lane::Aux) => {}
            (Lane::Aux, Lane::Main) if self.optimize => std::mem::swap(&mut main, &mut aux),
            (Lane::Aux, Lane::Main) => {
                return Err(Problem::new(0, "the main-lane instruction of a bundle comes first")
                    .hint("swap the two, or let .allow_optimizations do it"));
            }
            (lane, _) => {
                let lane = if lane == Lane::Main { "main" } else { "aux" };
                return Err(Problem::new(0, format!("both instructions of this bundle use the {lane} lane"))
                    .hint("a bundle pairs an integer, memory or control instruction with one on $a registers"));
            }
        }
        if self.optimize && aux.is_filler && main.draft.row().op == Op::Rpt && !self.position().is_multiple_of(8) {
            return self.issue([(main.draft, main.statement)]);
        }
        self.issue([(main.draft, main.statement), (aux.draft, aux.statement)])
    }

    /// Places an instruction or a bundle.
    fn issue<const WORDS: usize>(&mut self, words: [(Draft, Statement); WORDS]) -> Result<(), Problem> {
        let (row, position) = (words[0].0.row(), self.position());
        let misplaced = |what: &str, hint: &str| Err(Problem::new(0, what).hint(hint));
        if !position.is_multiple_of(4) {
            return misplaced("an instruction must start at a multiple of 4", "put .align 4 after the data before it");
        }
        if row.payload && !position.is_multiple_of(8) {
            return misplaced(
                &format!("{} must start at a multiple of 8", row.mnemonic),
                "put .align 8 before its row",
            );
        }
        if row.op == Op::Rpt && !(position + 4 * WORDS as u32).is_multiple_of(8) {
            let hint =
                if WORDS == 1 { "put .align 8 and a nop before the rpt" } else { "put .align 8 before the bundle" };
            return misplaced("the body of a rpt must start at a multiple of 8", hint);
        }
        if row.payload || row.op == Op::Rpt {
            self.require_alignment(8);
        }
        self.start_line();
        for (draft, statement) in words {
            self.patch(4, Content::Instruction { draft, bundled: WORDS == 2 }, statement)?;
        }
        Ok(())
    }
}
