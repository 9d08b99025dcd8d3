//! The typed listing: a method's code as blocks of instructions with typed operands, and the tables that follow it.
//!
//! A disassembler and the [parser](parse) of JitDisasm's text both produce it. Metrics, diffs and reports are made from
//! it, so they mean the same whatever the code came from. Its text is in JitDisasm's layout.

mod calls;
mod chance;
mod cost;
mod frequency;
mod inline_tree;
mod instruction;
mod line;
mod loops;
mod marks;
mod operand;
mod outline;
mod parse;
mod print;
mod register;
mod routes;
mod volatile;

use std::ops::Range;

pub use calls::{Call, Callee};
pub use chance::differ_by_chance;
pub use cost::{Costs, compare_costs};
pub use frequency::Runs;
pub use inline_tree::{Definition, InlineTree, Inlinee, Refusal};
pub use instruction::{Instruction, Position};
pub use line::{Entry, EntryKind, Label, Line, Piece};
pub use marks::Mark;
pub use operand::{Memory, Operand, OperandKind, Symbol, SymbolKind, Value};
pub use outline::{CallKind, Case, Class, Effect, Flow, Outline, Standing};
pub use parse::{ListingError, parse};
pub use print::for_jit_analyze;
pub use register::{Bank, Register};
pub(crate) use routes::Routes;

use crate::Metrics;

/// One compilation of one method.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub header: Header,
    pub instructions: Vec<Instruction>,
    /// In the order of the code. Together they hold every instruction.
    pub blocks: Vec<Block>,
    /// What follows the code: its constants, its exception clauses, and on request its unwind info and GC info.
    pub entries: Vec<Entry>,
    /// How many loops it has.
    pub loops: u32,
    pub inlines: InlineTree,
}

/// What a listing says about its method, apart from the code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    /// As recent runtimes spell it: `FullOpts`, `Tier0`, `Tier1-OSR` and so on.
    pub tier: String,
    /// The target, if the code was disassembled.
    pub machine: String,
    /// The JIT that made the code, if the listing is to name it.
    pub jit: String,
    /// The size of the code. Nothing if the text is cut off or mixed with another listing, and cannot be trusted.
    pub code_bytes: Option<u64>,
    pub prolog_bytes: u32,
}

impl Header {
    pub fn is_min_opts(&self) -> bool {
        ["Tier0", "MinOpts", "Debug"].iter().any(|kind| self.tier.contains(kind)) && !self.tier.contains("FullOpts")
    }
}

/// A basic block. One that has a label may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub label: Option<Label>,
    /// Indices into [`Listing::instructions`].
    pub instructions: Range<usize>,
    pub standing: Standing,
}

impl Listing {
    /// `outline` describes `instructions`. Each of `labels` comes with the index of the instruction after it, in order.
    pub fn new(
        header: Header,
        mut instructions: Vec<Instruction>,
        labels: &[(usize, Label)],
        outline: &Outline,
        entries: Vec<Entry>,
    ) -> Self {
        let loops::Analysis { standings, loops } = loops::analyse(outline, None);
        let mut labels = labels.iter().peekable();
        let mut blocks: Vec<Block> = Vec::new();
        let mut is_open = false;
        for index in 0..=instructions.len() {
            let standing = standings.get(index).copied().unwrap_or_default();
            let empty = |label| Block { label, instructions: index..index, standing };
            while let Some(&(_, label)) = labels.next_if(|&&(before, _)| before <= index) {
                blocks.push(empty(Some(label)));
                is_open = true;
            }
            let Some(instruction) = instructions.get_mut(index) else { break };
            instruction.effect = outline.effects[index];
            match blocks.last_mut().filter(|_| is_open) {
                Some(block) => block.instructions.end += 1,
                None => blocks.push(Block { instructions: index..index + 1, ..empty(None) }),
            }
            is_open = !instruction.effect.flow.ends_block();
        }
        Self { header, instructions, blocks, entries, loops, inlines: InlineTree::default() }
    }

    pub fn instructions_of(&self, block: &Block) -> &[Instruction] {
        &self.instructions[block.instructions.clone()]
    }

    /// Everything that says what the code is, in the order in which it is printed.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let code = self.blocks.iter().flat_map(|block| {
            let instructions = self.instructions_of(block).iter().map(Line::Instruction);
            block.label.map(Line::Label).into_iter().chain(instructions)
        });
        code.chain(self.entries.iter().map(Line::Entry))
    }

    /// Whether the two have the same lines, whatever their headers say.
    pub fn reads_like(&self, other: &Self) -> bool {
        self.lines().eq(other.lines())
    }

    pub fn metrics(&self) -> Metrics {
        self.metrics_of_sites(|_| true)
    }

    /// The same, with the calls and checks of only those instructions whose indices are wanted.
    pub(crate) fn metrics_of_sites(&self, is_wanted: impl Fn(usize) -> bool + Copy) -> Metrics {
        let standing = move |block: &Block, index| Standing {
            loop_depth: block.standing.loop_depth.filter(|_| is_wanted(index)),
            ..block.standing
        };
        let standings =
            self.blocks.iter().flat_map(|block| block.instructions.clone().map(move |index| standing(block, index)));
        let metrics = outline::tally(|index| self.instructions[index].effect, standings);
        Metrics { code_bytes: self.header.code_bytes.unwrap_or(0), ..metrics }
    }

    /// Gives another name to each method, class and field. A string literal is no name, and stays as it is.
    pub fn rename_symbols(&mut self, rename: impl Fn(&str) -> String) {
        for operand in self.instructions.iter_mut().flat_map(|instruction| &mut instruction.operands) {
            let Some(symbol) = operand.symbol().filter(|symbol| symbol.kind() == SymbolKind::Member) else { continue };
            let renamed = Symbol { name: rename(&symbol.name).into(), address: symbol.address };
            operand.set_symbol(renamed);
        }
    }

    /// Says whose thread statics the code uses, which its slots tell only within one process.
    pub fn name_thread_statics(&mut self, name: impl Fn(i64) -> Option<String>) {
        volatile::name_thread_statics(&mut self.instructions, name);
    }

    /// Hides the tokens, thread-static slots and stack guard of disassembled code, so that two builds can be compared.
    pub fn hide_tokens(&mut self) {
        volatile::hide_by_use(&mut self.instructions);
    }
}
