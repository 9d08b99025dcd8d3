//! Where a method's instructions lie, and how control flows between them.

use std::ops::Range;

use jit_ee::EhFlags;
use jit_ee::server::{Code, Relocation, Section, Target as Destination};
use jit_reports::listing::{Case, Effect, Flow, Outline};

use super::calls::{self, Helpers};
use super::switches::{self, Switch};
use crate::target::Target;

/// An instruction without its operands.
#[derive(Clone, Copy, Debug)]
pub struct Scanned {
    pub offset: u32,
    pub length: u32,
    /// The target of its flow is an offset in the code, and not yet an index.
    pub effect: Effect,
}

impl Scanned {
    pub fn range(&self) -> Range<usize> {
        self.offset as usize..(self.offset + self.length) as usize
    }

    pub fn relocation<'a>(&self, code: &'a Code) -> Option<&'a Relocation> {
        let first = code.relocations.partition_point(|r| (r.section, r.offset) < (Section::Code, self.offset));
        code.relocations.get(first).filter(|r| r.section == Section::Code && self.range().contains(&(r.offset as _)))
    }
}

/// The index of the instruction that starts at `offset`.
pub fn index_at(instructions: &[Scanned], offset: u32) -> Option<usize> {
    instructions.binary_search_by_key(&offset, |instruction| instruction.offset).ok()
}

pub struct Scan<'a> {
    pub code: &'a Code,
    pub instructions: Vec<Scanned>,
    pub switches: Vec<Switch>,
}

impl<'a> Scan<'a> {
    pub fn new(code: &'a Code, target: Target, helpers: &Helpers) -> Self {
        let mut instructions = super::decoder(target).scan(&code.bytes);
        for instruction in &mut instructions {
            let Some(encoded) = instruction.effect.flow.target() else { continue };
            let inside = match instruction.relocation(code).map(|relocation| relocation.target) {
                Some(Destination::Own(Section::Code, offset)) => Some(offset),
                Some(_) => None,
                None => Some(encoded).filter(|&offset| (offset as usize) < code.bytes.len()),
            };
            instruction.effect.flow = instruction.effect.flow.retargeted(inside);
        }
        let switches = switches::find(code, &instructions);
        switches.iter().for_each(|switch| instructions[switch.jump].effect.flow = Flow::Switch);
        calls::classify(code, super::decoder(target), helpers, &mut instructions);
        Self { code, instructions, switches }
    }

    pub fn outline(&self) -> Outline {
        let index = |offset| index_at(&self.instructions, offset).map(|index| index as u32);
        let effect = |&Scanned { effect, .. }: &Scanned| match effect.flow.target() {
            Some(offset) => Effect { flow: effect.flow.retargeted(index(offset)), ..effect },
            None => effect,
        };
        let cases = self.switches.iter().flat_map(|switch| {
            switch.cases.iter().filter_map(|&case| Some(Case { jump: switch.jump as u32, target: index(case)? }))
        });
        Outline {
            effects: self.instructions.iter().map(effect).collect(),
            cases: cases.collect(),
            entry_points: self.entry_points().into_iter().filter_map(index).collect(),
        }
    }

    /// The offsets of the handlers and filters, and those that the code takes as addresses, as a `catch` does to resume.
    fn entry_points(&self) -> Vec<u32> {
        let mut offsets = Vec::new();
        for clause in self.code.eh_clauses.iter().filter(|clause| !clause.flags.contains(EhFlags::DUPLICATE)) {
            offsets.push(clause.handler_offset);
            offsets.extend(clause.flags.contains(EhFlags::FILTER).then_some(clause.class_token_or_filter_offset));
        }
        // A jump that seems to leave the method may use a table of a kind that is not known, and lead to any block.
        let may_jump_anywhere = |instruction: &Scanned| {
            instruction.effect.flow == Flow::TailCall
                && !self.code.data.is_empty()
                && instruction.relocation(self.code).is_none()
        };
        if self.instructions.iter().any(may_jump_anywhere) {
            offsets.extend(self.labels());
        }
        offsets.extend(self.instructions.iter().filter_map(|instruction| match instruction.effect.flow {
            Flow::Address(offset) => Some(offset),
            _ => None,
        }));
        offsets.sort_unstable();
        offsets
    }

    /// The offsets that get a label, rising: every instruction that control can reach other than from the one before.
    pub fn labels(&self) -> Vec<u32> {
        let mut labels: Vec<u32> = self.code.unwind.iter().map(|unwind| unwind.start).chain([0]).collect();
        labels.extend(self.switches.iter().flat_map(|switch| &switch.cases));
        for Scanned { offset, length, effect } in &self.instructions {
            labels.extend(effect.flow.target());
            labels.extend((!effect.flow.falls_through()).then_some(offset + length));
        }
        for clause in &self.code.eh_clauses {
            labels.extend([clause.try_offset, clause.try_length, clause.handler_offset, clause.handler_length]);
        }
        labels.retain(|&offset| index_at(&self.instructions, offset).is_some());
        labels.sort_unstable();
        labels.dedup();
        labels
    }
}
