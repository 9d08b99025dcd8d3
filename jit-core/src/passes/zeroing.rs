//! Removes needless zeroing of the locals that stay in the frame.
//!
//! Zeros that the same block overwrites unread are dropped, and that includes the prolog's. Conversely, until a local is
//! first written, zeroing it is left to the prolog if that has to zero it, or its references, anyway.

use crate::analysis::accesses::{Access, AccessKind, for_each_access, for_each_escape, may_access, may_use_pointers};
use crate::analysis::bytes::{ByteSet, Grid, block_moves};
use crate::ir::{
    Block, Flags, Function, Inst, Local, LocalData, LocalFlags, Op, Region, RetainCopied, Table, Type, Value,
};
use crate::session::Session;

/// More zeroings than this are not followed at once, which keeps huge blocks linear.
const MOST_PENDING: usize = 16;

/// A zeroing whose bytes may yet be overwritten.
#[derive(Clone, Copy)]
struct Pending {
    /// The instruction that zeroes, or `None` if the prolog does.
    inst: Option<(Value, Access)>,
    local: Local,
    /// The bytes that are not known to be overwritten before they are read.
    needed: ByteSet,
    /// The bytes that nothing can have read yet.
    unread: ByteSet,
    /// Whether nothing can have written them before.
    is_first: bool,
}

#[derive(Clone, Copy, Default)]
struct History {
    /// Whether the local is zeroed anywhere. The others are not followed.
    is_zeroed: bool,
    written: ByteSet,
    escaped: bool,
}

struct Sweep<'a> {
    function: &'a mut Function,
    history: Table<Local, History>,
    /// Whether `history` covers everything that can run before the current block.
    knows_history: bool,
    pending: Vec<Pending>,
    removed_any: bool,
}

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.locals.iter().any(is_followed) {
        return;
    }
    let graph = &session.cfg_of(function).graph;
    let mut history = Table::filled(History::default(), function.locals.len());
    let mut pending = Vec::with_capacity(MOST_PENDING);
    let zeroed =
        function.locals.entries().filter(|(_, data)| data.flags.contains(LocalFlags::ZEROED) && is_followed(data));
    for (local, data) in zeroed.take(MOST_PENDING) {
        let all = Grid::new(data.size).touching(0..data.size);
        pending.push(Pending { inst: None, local, needed: all, unread: all, is_first: true });
        history[local].is_zeroed = true;
    }
    let mut zeroing_blocks = graph.order.clone();
    zeroing_blocks.retain_copied(|block| {
        find_zeroings(function, block, &mut history) || block == Block::ENTRY && !pending.is_empty()
    });
    let mut sweep = Sweep { function, history, knows_history: true, pending, removed_any: false };
    let mut zeroing_blocks = zeroing_blocks.into_iter().peekable();
    for &block in &graph.order {
        let Some(&next) = zeroing_blocks.peek() else { break };
        sweep.knows_history &= !graph.heads_cycle(block) && (block == Block::ENTRY || !sweep.function.has_handlers());
        if block == next {
            zeroing_blocks.next();
        }
        if block == next || sweep.knows_history && sweep.function.blocks[block].touches_frame {
            sweep.visit(block);
        }
    }
}

/// Notes the locals that the block zeroes, and says whether there are any.
#[inline]
fn find_zeroings(function: &Function, block: Block, history: &mut Table<Local, History>) -> bool {
    let data = &function.blocks[block];
    let mut any = false;
    for &value in if data.touches_frame { &data.insts[..] } else { &[] } {
        let inst = &function[value];
        let local = match inst.op {
            Op::StoreLocal { local, .. } if is_zero(&function[inst.arg(0)]) => local,
            Op::Zero { .. } if let Op::LocalAddress { local, .. } = function[inst.arg(0)].op => local,
            _ => continue,
        };
        if is_followed(&function.locals[local]) {
            history[local].is_zeroed = true;
            any = true;
        }
    }
    any
}

fn is_zero(constant: &Inst) -> bool {
    matches!(constant.op, Op::Int(0) | Op::Float(0))
}

/// Whether the local is in the frame, and only the method's own instructions and callees touch it.
fn is_followed(data: &LocalData) -> bool {
    data.flags.intersects(LocalFlags::EXPOSED | LocalFlags::SLICED)
        && !data.flags.intersects(LocalFlags::PINNED | LocalFlags::RESIDENT)
}

impl Sweep<'_> {
    fn visit(&mut self, block: Block) {
        let in_try = self.function.blocks[block].region != Region::BODY;
        for index in 0..self.function.blocks[block].insts.len() {
            self.step(self.function.blocks[block].insts[index], in_try);
        }
        self.function.blocks[block].exit_uses().for_each(|value| {
            if let Op::LocalAddress { local, .. } = self.function[value].op {
                self.history[local].escaped = true;
            }
        });
        for index in 0..self.pending.len() {
            let pending = self.pending[index];
            self.settle(&pending);
        }
        self.pending.clear();
        if std::mem::take(&mut self.removed_any) {
            self.function.drop_removed(block);
        }
    }

    #[inline]
    fn step(&mut self, value: Value, in_try: bool) {
        let Self { function, history, pending, knows_history, .. } = self;
        if *knows_history {
            for_each_escape(function, value, |local| history[local].escaped = true);
        }
        if !pending.is_empty() && may_use_pointers(function, value) {
            for it in pending.iter_mut() {
                let is_exposed = function.locals[it.local].flags.contains(LocalFlags::EXPOSED);
                if in_try || is_exposed && (!*knows_history || history[it.local].escaped) {
                    it.unread = 0;
                }
            }
        }
        if !may_access(&function[value], |local| history[local].is_zeroed) {
            return;
        }
        for_each_access(function, value, |access| {
            if !history[access.local].is_zeroed {
                return;
            }
            let data = &function.locals[access.local];
            let grid = Grid::new(data.size);
            let range = access.offset..access.end();
            let bytes = grid.touching(range.clone());
            let history = &mut history[access.local];
            for it in pending.iter_mut().filter(|it| it.local == access.local) {
                match access.kind.defines() {
                    true => it.needed &= !(it.unread & grid.within(range.clone())),
                    false => it.unread &= !bytes,
                }
            }
            if writes_zero(function, value, &access) && pending.len() < MOST_PENDING {
                let is_first =
                    *knows_history && !history.escaped && history.written & bytes == 0 && data.incoming.is_none();
                pending.push(Pending {
                    inst: Some((value, access)),
                    local: access.local,
                    needed: bytes,
                    unread: bytes,
                    is_first,
                });
            } else if access.kind.modifies() {
                history.written |= bytes;
            }
        });
    }

    fn settle(&mut self, pending: &Pending) {
        let data = &mut self.function.locals[pending.local];
        let Some((value, access)) = pending.inst else {
            return data.flags.set(LocalFlags::ZEROED, pending.needed != 0);
        };
        if pending.needed == 0 || pending.is_first && self.leave_to_prolog(pending, &access) {
            self.function.insts[value] = Inst::new(Op::Nop, Type::Void, []);
            self.removed_any = true;
        } else {
            self.shrink(value, &access, pending.needed);
        }
    }

    /// Returns whether the prolog zeroes the bytes now.
    fn leave_to_prolog(&mut self, pending: &Pending, access: &Access) -> bool {
        let data = &mut self.function.locals[pending.local];
        let grid = Grid::new(data.size);
        let slots = data.layout.map_or(&[][..], |layout| &self.function.layouts[layout].gc_slots);
        let own = if data.ty.is_gc() { ByteSet::MAX } else { 0 };
        let references = slots.iter().fold(own, |set, slot| set | grid.within(slot.0..slot.0 + Type::POINTER_SIZE));
        if !slots.is_empty() && access.size == data.size {
            data.flags |= LocalFlags::ZEROED;
        }
        data.flags.contains(LocalFlags::ZEROED) || pending.needed & !references == 0
    }

    /// Narrows a `Zero` to the span of the bytes that are needed, if that saves a move.
    fn shrink(&mut self, value: Value, access: &Access, needed: ByteSet) {
        let AccessKind::Zero(layout) = access.kind else { return };
        let runs = Grid::new(self.function.locals[access.local].size).runs(needed, access.offset..access.end());
        let Some(span) = runs.reduce(|first, last| first.start..last.end) else { return };
        let start = (span.start - access.offset) / Type::POINTER_SIZE * Type::POINTER_SIZE;
        let end = (span.end - access.offset).next_multiple_of(Type::POINTER_SIZE).min(access.size);
        if block_moves(end - start) < block_moves(access.size) {
            let layout = self.function.part_of_layout(layout, start..end);
            let address = self.function.local_address(access.local, (access.offset + start) as i32);
            self.function.insts[value] = Inst::new(Op::Zero { layout, offset: 0 }, Type::Void, [address]);
        }
    }
}

fn writes_zero(function: &Function, value: Value, access: &Access) -> bool {
    let writes = match access.kind {
        AccessKind::Zero(_) => true,
        AccessKind::Store(_) => is_zero(&function[function[value].arg(0)]),
        _ => false,
    };
    writes && !function[value].flags.contains(Flags::VOLATILE)
}
