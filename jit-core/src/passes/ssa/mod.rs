//! Turns locals into values and block parameters.
//!
//! A local qualifies if it is only ever read and written whole. One that a handler, or the code after a catch, may read
//! stays in the frame, since no value reaches a root; value numbering still saves most of its loads.

mod placement;
mod repair;

pub use repair::Duplicator;

use self::placement::{Access, Placement};
use crate::analysis::Dominators;
use crate::ir::fold::{self, Folded};
use crate::ir::{Block, Conversion, Flags, Function, Inst, Local, LocalFlags, Op, Table, Type, Value};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.locals.is_empty() {
        return;
    }
    let shape = session.take_shape(function);
    let shape = session.shape.insert(shape);
    let (mut chosen, accesses) = survey(function);
    if !chosen.contains(&true) {
        return;
    }
    let dominators = shape.dominators(function);
    let placement = Placement::new(function, &shape.graph, dominators, &accesses, &mut chosen);
    let (current, overwritten) =
        (Table::filled(Value::NONE, function.locals.len()), Vec::with_capacity(accesses.len()));
    Renamer { function, chosen, current, overwritten }.rename(dominators, &placement);
}

/// The locals that qualify as far as their accesses go, and the accesses that matter across blocks.
fn survey(function: &Function) -> (Table<Local, bool>, Vec<Access>) {
    #[derive(Clone, Copy, Default)]
    struct Seen {
        read_in: Option<Block>,
        written_in: Option<Block>,
        barred: bool,
    }
    let mut seen = Table::<Local, Seen>::filled(Seen::default(), function.locals.len());
    let mut accesses = Vec::with_capacity(function.locals.len() * 2);
    for &block in &function.order {
        for &value in &function.blocks[block].insts {
            let inst = &function[value];
            if let Op::LoadLocal { local, offset, ty } | Op::StoreLocal { local, offset, ty } = inst.op {
                let (state, writes) = (&mut seen[local], inst.ty == Type::Void);
                state.barred |=
                    offset != 0 || inst.flags.contains(Flags::VOLATILE) || !is_whole(ty, function.locals[local].ty);
                if state.written_in != Some(block) && (writes || state.read_in != Some(block)) {
                    *(if writes { &mut state.written_in } else { &mut state.read_in }) = Some(block);
                    accesses.push(Access { local, block, writes });
                }
            } else if matches!(inst.op, Op::Copy { .. } | Op::Zero { .. } | Op::Call(_)) {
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
        let worthwhile = seen.written_in.is_some() || (seen.read_in.is_some() && data.incoming.is_none());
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

/// What storing a value and loading it as `to`, a type of the same size, does to it.
pub fn reinterpretation(function: &Function, value: Value, to: Type) -> Option<Conversion> {
    match (function[value].ty, to) {
        _ if to.is_small() => Some(Conversion::Normalize(to)),
        (Type::Ref, Type::ByRef) => None,
        (from, _) if from == to => None,
        (from, _) if from.is_integer() && to.is_integer() => Some(Conversion::Retype),
        _ => Some(Conversion::Bits),
    }
}

struct Renamer<'f> {
    function: &'f mut Function,
    chosen: Table<Local, bool>,
    /// `NONE` for a local that nothing has written.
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
            insts.retain(|&value| self.rename_inst(block, value));
            self.function.blocks[block].insts = insts;
            self.function.resolve_exit(block);
            for edge in (0..self.function.blocks[block].edges.len()).take_while(|_| placement.merges_any()) {
                for &local in placement.merged_in(self.function.blocks[block].edges[edge].target) {
                    let value = self.read(local);
                    self.function.blocks[block].edges[edge].args.push(value);
                }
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

    /// Whether the instruction stays.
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
                let contents = self.reinterpret(value, self.function[value].arg(0), self.function.locals[local].ty);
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

    fn read(&mut self, local: Local) -> Value {
        match self.current[local] {
            Value::NONE => self.function.zero(self.function.locals[local].ty),
            value => value,
        }
    }

    fn write(&mut self, block: Block, local: Local, value: Value) {
        self.overwritten.push((block, local, std::mem::replace(&mut self.current[local], value)));
    }
}
