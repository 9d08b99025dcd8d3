//! A hash of a function, by which two builds or two settings can be compared stage by stage.
//!
//! Values, blocks and locals count by the order in which they first appear, and not by their numbers. Unreachable
//! blocks, hints and IL positions do not count. So a stage that only renumbers or reorders is not taken for a change.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::{Block, CallId, Exit, Function, Index, LayoutId, Local, Location, Op, Table, Throw, Type, Value, VectorId};

struct Fingerprint<'f> {
    spellings: &'f mut Spellings,
    function: &'f Function,
    hasher: FxHasher,
    values: Ranks<Value>,
    blocks: Ranks<Block>,
    locals: Ranks<Local>,
}

/// Numbers things from 1 in the order in which they are first asked about.
struct Ranks<I> {
    ranks: Table<I, u32>,
    count: u32,
}

impl<I: Index> Ranks<I> {
    fn new(len: usize) -> Self {
        Self { ranks: Table::filled(0, len), count: 0 }
    }

    fn of(&mut self, key: I) -> u32 {
        if self.ranks[key] == 0 {
            self.count += 1;
            self.ranks[key] = self.count;
        }
        self.ranks[key]
    }
}

/// The hashes of operations as a dump spells them. Unlike their numbers, they stay when a commit adds an operation.
#[derive(Default)]
pub struct Spellings(FxHashMap<(Op, Type), u64>);

/// Those of the commonest operations, by kind, variant and type, or zero until they are needed. They outlast a compile.
static COMMON_SPELLINGS: [[[AtomicU64; 16]; 32]; 17] = [const { [const { [const { AtomicU64::new(0) }; _] }; _] }; _];

impl Spellings {
    /// Whatever else `op` holds must be zero, apart from its variant.
    #[inline(always)]
    fn of(&mut self, op: Op, ty: Type) -> u64 {
        let (kind, variant) = match op {
            Op::BlockParam => (0, 0),
            Op::Int(_) => (1, 0),
            Op::Address(_) => (2, 0),
            Op::LocalAddress { .. } => (3, 0),
            Op::Call(_) => (4, 0),
            Op::NullCheck => (5, 0),
            Op::Copy { .. } => (6, 0),
            Op::Binary(op) => (7, op as usize),
            Op::Compare(cond) => (8, cond as usize),
            Op::Load { ty, .. } => (9, ty as usize),
            Op::Store { ty, .. } => (10, ty as usize),
            Op::LoadLocal { ty, .. } => (11, ty as usize),
            Op::StoreLocal { ty, .. } => (12, ty as usize),
            Op::Param(Location::Integer(register)) => (13, register as usize),
            Op::Check { cond, throw: Throw::IndexOutOfRange } => (14, cond as usize),
            Op::Zero { .. } => (15, 0),
            Op::Select => (16, 0),
            _ => return self.of_any(op, ty),
        };
        let Some(known) = COMMON_SPELLINGS[kind].get(variant).and_then(|by_type| by_type.get(ty as usize)) else {
            return self.of_any(op, ty);
        };
        if known.load(Ordering::Relaxed) == 0 {
            known.store(self.of_any(op, ty), Ordering::Relaxed);
        }
        known.load(Ordering::Relaxed)
    }

    #[inline(never)]
    fn of_any(&mut self, op: Op, ty: Type) -> u64 {
        *self.0.entry((op, ty)).or_insert_with(|| FxBuildHasher.hash_one(format!("{ty:?} {op:?}")))
    }
}

impl Function {
    /// The hash of these blocks in this order.
    pub fn fingerprint(&self, order: &[Block], spellings: &mut Spellings) -> u64 {
        let mut fingerprint = Fingerprint {
            function: self,
            spellings,
            hasher: FxHasher::default(),
            values: Ranks::new(self.insts.len()),
            blocks: Ranks::new(self.blocks.len()),
            locals: Ranks::new(self.locals.len()),
        };
        order.iter().for_each(|&block| fingerprint.block(block));
        fingerprint.hasher.finish()
    }
}

impl Fingerprint<'_> {
    fn add(&mut self, item: impl Hash) {
        item.hash(&mut self.hasher);
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        let data = &function.blocks[block];
        self.label(block);
        self.add((data.weight.to_bits(), data.region, data.params.len(), data.insts.len()));
        for &value in data.params.iter().chain(&data.insts) {
            self.operation(value);
            function.results_of(value).chain(function.args(value).iter().copied()).for_each(|it| self.value(it));
        }
        self.add(std::mem::discriminant::<Exit>(&data.exit));
        data.exit_uses().for_each(|value| self.value(value));
        data.successors().chain(function.exceptional_successors(block)).for_each(|target| self.label(target));
    }

    fn label(&mut self, block: Block) {
        self.blocks.of(block).hash(&mut self.hasher);
    }

    #[inline]
    fn value(&mut self, value: Value) {
        if self.function[value].is_floating() {
            self.operation(value);
        } else {
            self.values.of(value).hash(&mut self.hasher);
        }
    }

    /// An operation that refers to one of the function's tables counts by what it finds there.
    fn operation(&mut self, value: Value) {
        let function = self.function;
        let inst = &function[value];
        let kind = match inst.op {
            Op::Int(number) => self.plain(number, Op::Int(0)),
            Op::Address(address) => self.plain(address, Op::Address(0)),
            Op::Float(bits) => self.plain(bits, Op::Float(0)),
            Op::Load { offset, ty } => self.plain(offset, Op::Load { offset: 0, ty }),
            Op::Store { offset, ty } => self.plain(offset, Op::Store { offset: 0, ty }),
            Op::LoadLocal { local, offset, ty } => {
                self.local(local, offset);
                Op::LoadLocal { local: Local::new(0), offset: 0, ty }
            }
            Op::StoreLocal { local, offset, ty } => {
                self.local(local, offset);
                Op::StoreLocal { local: Local::new(0), offset: 0, ty }
            }
            Op::LocalAddress { local, offset } => {
                self.local(local, offset);
                Op::LocalAddress { local: Local::new(0), offset: 0 }
            }
            Op::Copy { layout, destination_offset, source_offset } => {
                self.layout(layout, (destination_offset, source_offset));
                Op::Copy { layout: LayoutId::new(0), destination_offset: 0, source_offset: 0 }
            }
            Op::Zero { layout, offset } => {
                self.layout(layout, offset);
                Op::Zero { layout: LayoutId::new(0), offset: 0 }
            }
            Op::Vector(id) => self.plain(function.vectors[id], Op::Vector(VectorId::new(0))),
            Op::Call(id) => {
                let call = &function.calls[id];
                call.arguments.iter().for_each(|argument| self.add(argument.location));
                self.plain((call.callee, call.flags, call.shortcut), Op::Call(CallId::new(0)))
            }
            op => op,
        };
        let spelling = self.spellings.of(kind, inst.ty);
        self.add(spelling ^ u64::from(inst.flags.bits()));
    }

    fn plain(&mut self, particulars: impl Hash, kind: Op) -> Op {
        self.add(particulars);
        kind
    }

    fn local(&mut self, local: Local, access: impl Hash) {
        let data = &self.function.locals[local];
        (self.locals.of(local), data.ty, data.size, data.flags.bits(), access).hash(&mut self.hasher);
    }

    fn layout(&mut self, layout: LayoutId, access: impl Hash) {
        let layout = &self.function.layouts[layout];
        self.add((layout.size, &layout.gc_slots, access));
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::parse;

    fn fingerprint(body: &str) -> u64 {
        let function = parse(&format!("function\nb0:\n{}\nReturn", body.replace("; ", "\n"))).unwrap();
        function.fingerprint(&function.order, &mut Default::default())
    }

    #[test]
    fn numbers_and_positions_do_not_count_but_operands_do() {
        let original = fingerprint("v0: I32 = Param(Integer(0)); v1: I32 = Binary(Sub) v0, 1");
        assert_eq!(original, fingerprint("v7: I32 = Param(Integer(0)); v3: I32 = Binary(Sub) v7, 1 at IL_0002"));
        assert_ne!(original, fingerprint("v0: I32 = Param(Integer(0)); v1: I32 = Binary(Sub) v0, 2"));
        assert_ne!(original, fingerprint("v0: I32 = Param(Integer(0)); v1: I32 = Binary(Sub) 1, v0"));
    }
}
