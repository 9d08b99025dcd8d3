//! SSA construction: turns locals into values and block parameters.
//!
//! A local qualifies if it is only ever read and written whole. One that a handler, or the code after a catch, may read
//! stays in the frame, since no value reaches a root; value numbering still saves most of its loads.

mod placement;

use self::placement::{Access, Placement};
use crate::analysis::Dominators;
use crate::analysis::accesses::is_block_operation;
use crate::ir::fold::{self, Folded, reinterpretation};
use crate::ir::{Block, Flags, Function, Inst, Local, LocalFlags, Op, RetainCopied, Table, Type, Value};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.locals.is_empty() {
        return;
    }
    let cfg = session.cfg_of(function);
    let (mut chosen, accesses) = survey(function);
    if !chosen.contains(&true) {
        return;
    }
    let dominators = cfg.dominators(function);
    let placement = Placement::new(function, &cfg.graph, dominators, &accesses, &mut chosen);
    let current = Table::filled(Value::NONE, function.locals.len());
    let overwritten = Vec::with_capacity(2 * accesses.len());
    Renamer { function, chosen, current, overwritten }.rename(dominators, &placement);
}

/// The locals that qualify as far as their accesses go, and the accesses that matter across blocks.
fn survey(function: &Function) -> (Table<Local, bool>, Vec<Access>) {
    const NOWHERE: Block = Block(u32::MAX);
    #[derive(Clone, Copy)]
    struct Seen {
        read_in: Block,
        written_in: Block,
        barred: bool,
    }
    let mut seen = Table::<Local, Seen>::filled(
        Seen { read_in: NOWHERE, written_in: NOWHERE, barred: false },
        function.locals.len(),
    );
    let mut accesses = Vec::with_capacity(function.locals.len() * 4);
    for &block in &function.order {
        for &value in &function.blocks[block].insts {
            let inst = &function[value];
            if let Op::LoadLocal { local, offset, ty } | Op::StoreLocal { local, offset, ty } = inst.op {
                let state = &mut seen[local];
                let writes = inst.ty == Type::Void;
                state.barred |=
                    offset != 0 || inst.flags.contains(Flags::VOLATILE) || !is_whole(ty, function.locals[local].ty);
                if state.written_in != block && (writes || state.read_in != block) {
                    *(if writes { &mut state.written_in } else { &mut state.read_in }) = block;
                    accesses.push(Access { local, block, writes });
                }
            } else if is_block_operation(inst) {
                // Every other use of an address exposes its local.
                for &operand in function.args(value) {
                    if let Op::LocalAddress { local, .. } = function[operand].op {
                        seen[local].barred = true;
                    }
                }
            }
        }
    }
    let qualifies = |(data, seen): (&crate::ir::LocalData, &Seen)| {
        // A stack parameter that never changes is cheapest where it is.
        let worthwhile = seen.written_in != NOWHERE || (seen.read_in != NOWHERE && data.incoming.is_none());
        let in_frame = data.flags.intersects(LocalFlags::EXPOSED | LocalFlags::PINNED | LocalFlags::RESIDENT);
        worthwhile && !in_frame && !seen.barred
    };
    (function.locals.iter().zip(seen.iter()).map(qualifies).collect::<Vec<_>>().into(), accesses)
}

fn is_whole(access: Type, local: Type) -> bool {
    let is_number = |ty: Type| ty.is_float() || (ty.is_integer() && !ty.is_gc());
    access == local
        || (access.is_pointer_sized() && local.is_pointer_sized())
        || (access.size() == local.size() && is_number(access) && is_number(local))
}

struct Renamer<'f> {
    function: &'f mut Function,
    chosen: Table<Local, bool>,
    /// The value that each local holds at this point of the walk, or `NONE` if nothing has written it.
    current: Table<Local, Value>,
    /// What to put back into `current` on leaving the blocks that the writer dominates.
    overwritten: Vec<(Block, Local, Value)>,
}

impl Renamer<'_> {
    fn rename(&mut self, dominators: &Dominators, placement: &Placement) {
        self.load_stack_parameters();
        for &block in &dominators.preorder {
            while let Some((_, local, old)) = self.overwritten.pop_if(|last| !dominators.dominates(last.0, block)) {
                self.current[local] = old;
            }
            for &local in placement.merged_in(block) {
                let param = self.function.new_block_param(block, self.function.locals[local].ty.widened());
                self.write(block, local, param);
            }
            let mut insts = std::mem::take(&mut self.function.blocks[block].insts);
            insts.retain_copied(|value| self.rename_inst(block, value));
            self.function.blocks[block].insts = insts;
            self.function.resolve_exit(block);
            if placement.merges_any() {
                self.pass_arguments(block, placement);
            }
        }
    }

    #[inline]
    fn pass_arguments(&mut self, block: Block, placement: &Placement) {
        for edge in 0..self.function.blocks[block].edges.len() {
            let data = &self.function.blocks[block].edges[edge];
            let merged = placement.merged_in(data.target);
            if !merged.is_empty() {
                let mut args = Vec::with_capacity(data.args.len() + merged.len());
                data.args.iter().for_each(|&arg| args.push(arg));
                merged.iter().for_each(|&local| args.push(self.read(local)));
                self.function.blocks[block].edges[edge].args = args;
            }
        }
    }

    fn load_stack_parameters(&mut self) {
        for local in self.function.locals.keys() {
            let data = self.function.locals[local];
            if data.incoming.is_some() && self.chosen[local] {
                let load = Inst::new(Op::LoadLocal { local, offset: 0, ty: data.ty }, data.ty.widened(), []);
                self.current[local] = self.function.insts.push(load);
                let entry = &self.function.blocks[Block::ENTRY].insts;
                let position = entry.partition_point(|&value| matches!(self.function[value].op, Op::Param(_)));
                self.function.blocks[Block::ENTRY].insts.insert(position, self.current[local]);
            }
        }
    }

    /// Visits an instruction, and returns whether it stays in its block.
    #[inline(always)]
    fn rename_inst(&mut self, block: Block, value: Value) -> bool {
        self.function.resolve_args(value);
        match self.function[value].op {
            Op::LoadLocal { local, ty, .. } if self.chosen[local] && self.current[local] != value => {
                let contents = self.read(local);
                let unchanged = ty == self.function.locals[local].ty;
                let result = if unchanged { contents } else { self.reinterpret(value, contents, ty) };
                if result != value {
                    self.function.alias(value, result);
                }
                result == value
            }
            Op::StoreLocal { local, .. } if self.chosen[local] => {
                let stored = self.function[value].arg(0);
                let ty = self.function.locals[local].ty;
                let contents =
                    if self.function[stored].ty == ty { stored } else { self.reinterpret(value, stored, ty) };
                self.write(block, local, contents);
                contents == value
            }
            _ => true,
        }
    }

    /// `value` as a `to`. If that takes an instruction, `access` becomes it.
    fn reinterpret(&mut self, access: Value, value: Value, to: Type) -> Value {
        let Some(conversion) = reinterpretation(self.function, value, to) else { return value };
        match fold::simplify(self.function, Inst::new(Op::Convert(conversion), to.widened(), [value])) {
            Folded::Inst(inst) => {
                self.function.insts[access] = inst;
                access
            }
            Folded::Value(folded) => folded,
            Folded::Nothing => unreachable!("a conversion has a result"),
        }
    }

    #[inline]
    fn read(&mut self, local: Local) -> Value {
        match self.current[local] {
            Value::NONE => self.function.zero(self.function.locals[local].ty),
            value => value,
        }
    }

    #[inline]
    fn write(&mut self, block: Block, local: Local, value: Value) {
        self.overwritten.push((block, local, std::mem::replace(&mut self.current[local], value)));
    }
}
