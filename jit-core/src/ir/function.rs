//! A method being compiled: all of its tables.

use super::{
    Block, BlockData, Call, CallId, Cond, Exit, Index, Inst, Layout, LayoutId, Local, LocalData, LocalFlags, Location,
    Op, Region, RegionData, RegionKind, RetainCopied, SourceMap, Table, Type, Value, VectorId,
};

/// Initial capacities that save most vectors from growing. In the arena, room that is never used costs nothing.
const INSTS_PER_BLOCK: usize = 16;
const PARAMS_PER_BLOCK: usize = 8;
const INSTS_PER_ENTRY: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextKind {
    This,
    Method,
    Class,
}

/// The parameter from which the runtime learns a shared method's instantiation. The prolog stores it in the frame, unless
/// it lies there already.
#[derive(Clone, Copy, Debug)]
pub struct GenericContext {
    pub kind: ContextKind,
    pub location: Location,
}

/// The words of the frame that show whether a buffer was overrun. See [`crate::passes::cookies`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Cookies {
    /// What the prolog stores in each cookie. The importer sets it if the method may need one.
    pub secret: Option<u64>,
    /// Lies above the locals that are unsafe buffers, which lie above all the others.
    pub above_buffers: Option<Local>,
    /// Lies at the bottom of the fixed part of the frame, and so above what [`Op::StackAlloc`] adds.
    pub above_stack_allocs: Option<Local>,
}

impl Cookies {
    pub fn locals(self) -> impl Iterator<Item = Local> {
        self.above_buffers.into_iter().chain(self.above_stack_allocs)
    }
}

/// A method's part in on-stack replacement.
#[derive(Clone, Debug)]
pub enum Replacement {
    /// It is tier-0 code with patchpoints. These locals hold its variables, each with whether it is exposed.
    Awaited { homes: Vec<(Local, bool)> },
    /// It starts in a tier-0 frame that reaches this far below the frame pointer. The collector must go on seeing
    /// these locals of that frame, whether or not the code uses them.
    TakesOver { frame_bytes: u32, kept: Vec<Local> },
}

#[derive(Default)]
pub struct Function {
    pub insts: Table<Value, Inst>,
    pub blocks: Table<Block, BlockData>,
    pub locals: Table<Local, LocalData>,
    pub layouts: Table<LayoutId, Layout>,
    pub calls: Table<CallId, Call>,
    pub regions: Table<Region, RegionData>,
    /// The bytes of vector constants.
    pub vectors: Table<VectorId, [u8; 64]>,
    /// The blocks that are part of the method, the entry first. After layout, in the order of the code.
    pub order: Vec<Block>,
    /// Where each operand of a `Return` goes.
    pub results: Vec<Location>,
    pub generic_context: Option<GenericContext>,
    /// The frame record of a method that unmanaged code calls.
    pub reverse_pinvoke_frame: Option<Local>,
    pub cookies: Cookies,
    pub replacement: Option<Box<Replacement>>,
    pub source: SourceMap,
    /// The session's, for the folds that are made as instructions are built.
    pub decisions: crate::decisions::Decisions,
    /// A hint: if it is false, no value is a mask.
    pub has_masks: bool,
    /// A hint: if it is false, no instruction is an integer division.
    pub has_divisions: bool,
    /// Whether some edges have likelihoods. Without any, the weights are guesses.
    pub is_profiled: bool,
    pub(super) operand_pool: Vec<Value>,
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl Function {
    /// A function with an empty entry block, and room for about `expected_insts` instructions.
    pub fn new(expected_insts: usize) -> Self {
        let entries = expected_insts / INSTS_PER_ENTRY;
        let mut function = Self {
            insts: Table::with_capacity(expected_insts),
            blocks: Table::with_capacity(entries),
            locals: Table::with_capacity(entries),
            layouts: Table::with_capacity(entries / 4),
            calls: Table::with_capacity(entries),
            regions: Table::with_capacity(1),
            order: Vec::with_capacity(entries),
            operand_pool: Vec::with_capacity(entries),
            ..Self::default()
        };
        function.source.positions = Table::with_capacity(expected_insts);
        function.regions.push(RegionData { kind: RegionKind::Body, parent: None });
        function.new_block(Region::BODY, 1.0);
        function
    }

    pub fn new_block(&mut self, region: Region, weight: f32) -> Block {
        let block = self
            .blocks
            .push(BlockData { insts: Vec::with_capacity(INSTS_PER_BLOCK), ..BlockData::new(region, weight) });
        self.order.push(block);
        block
    }

    pub fn new_block_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.insts.push(Inst::new(Op::BlockParam, ty, []));
        let params = &mut self.blocks[block].params;
        if params.is_empty() {
            *params = Vec::with_capacity(PARAMS_PER_BLOCK);
        }
        params.push(param);
        param
    }

    pub fn new_local(&mut self, ty: Type, flags: LocalFlags) -> Local {
        self.locals.push(LocalData { ty, layout: None, size: ty.size(), flags, incoming: None })
    }

    pub fn new_struct_local(&mut self, layout: LayoutId, flags: LocalFlags) -> Local {
        let Layout { size, vector, .. } = self.layouts[layout];
        self.locals.push(LocalData {
            ty: vector.unwrap_or(Type::Void),
            layout: Some(layout),
            size,
            flags,
            incoming: None,
        })
    }

    /// Whether a local is a buffer in the method's own frame that unsafe code may overrun.
    pub fn is_unsafe_buffer(&self, local: &LocalData) -> bool {
        local.incoming.is_none() && local.layout.is_some_and(|layout| self.layouts[layout].unsafe_buffer)
    }

    pub fn has_references(&self, local: Local) -> bool {
        let data = &self.locals[local];
        data.ty.is_gc() || data.layout.is_some_and(|layout| !self.layouts[layout].gc_slots.is_empty())
    }

    /// The layout of some bytes of a struct, which cut no reference.
    pub fn part_of_layout(&mut self, layout: LayoutId, bytes: std::ops::Range<u32>) -> LayoutId {
        let whole = &self.layouts[layout];
        if bytes == (0..whole.size) {
            return layout;
        }
        let slots = whole.gc_slots.iter().filter(|slot| bytes.contains(&slot.0));
        let gc_slots = slots.map(|&(offset, ty)| (offset - bytes.start, ty)).collect();
        let part = Layout { gc_slots, byref_like: whole.byref_like, ..Layout::opaque(bytes.end - bytes.start) };
        self.layouts.push(part)
    }

    /// An instruction of any number of operands, not yet numbered or placed.
    #[inline]
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Inst {
        let mut inst = Inst::new(op, ty, []);
        if args.len() <= Inst::INLINE_OPERANDS {
            inst.operands = std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::NONE));
            inst.count = args.len() as u8;
        } else {
            inst.operands = [Value::NONE, Value::new(self.operand_pool.len()), Value::new(args.len())];
            inst.count = Inst::POOLED;
            self.operand_pool.extend_from_slice(args);
        }
        inst
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        match inst.count {
            Inst::POOLED => &self.operand_pool[inst.pooled()],
            count => &inst.operands[..usize::from(count)],
        }
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value];
        match inst.count {
            Inst::POOLED => &mut self.operand_pool[inst.pooled()],
            count => &mut inst.operands[..usize::from(count)],
        }
    }

    /// Visits each operand of an instruction, with its definition. It is much faster than going through [`Self::args`].
    #[inline(always)]
    pub fn for_each_arg(&self, inst: &Inst, mut visit: impl FnMut(Value, &Inst)) {
        for operand in inst.operands {
            let Some(definition) = self.insts.get(operand) else { break };
            visit(operand, definition);
        }
        if inst.count == Inst::POOLED {
            self.operand_pool[inst.pooled()].iter().for_each(|&operand| visit(operand, &self[operand]));
        }
    }

    #[inline(always)]
    pub fn any_arg(&self, inst: &Inst, matches: impl Fn(Value, &Inst) -> bool) -> bool {
        for operand in inst.operands {
            let Some(definition) = self.insts.get(operand) else { break };
            if matches(operand, definition) {
                return true;
            }
        }
        inst.count == Inst::POOLED
            && self.operand_pool[inst.pooled()].iter().any(|&operand| matches(operand, &self[operand]))
    }

    /// Every result of an instruction. Further results that were replaced since still count.
    #[inline]
    pub fn results_of(&self, value: Value) -> impl Iterator<Item = Value> + use<> {
        let count = match self[value].op {
            Op::Call(call) => self.calls[call].results.len(),
            Op::Intrinsic(intrinsic) if let Some(count) = intrinsic.row().several_results() => count,
            _ => usize::from(self[value].ty != Type::Void),
        };
        (0..count).map(move |index| value.result(index))
    }

    /// The instruction that defines a value.
    #[inline]
    pub fn definition(&self, value: Value) -> Value {
        match self[value].op {
            Op::Result(index) => Value(value.0 - u32::from(index)),
            _ => value,
        }
    }

    #[inline]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        let value = if ty == Type::I32 { i64::from(value as i32) } else { value };
        self.insts.push(Inst::new(Op::Int(value), ty, []))
    }

    pub fn address(&mut self, address: u64) -> Value {
        self.insts.push(Inst::new(Op::Address(address), Type::I64, []))
    }

    /// `value`, rounded to `ty`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() };
        self.insts.push(Inst::new(Op::Float(bits), ty, []))
    }

    pub fn vector(&mut self, ty: Type, bytes: [u8; 64]) -> Value {
        let constant = self.vectors.push(bytes);
        self.insts.push(Inst::new(Op::Vector(constant), ty, []))
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        match ty {
            _ if ty.is_integer() => self.int(ty.widened(), 0),
            _ if ty.is_float() => self.float(ty, 0.0),
            _ => self.vector(ty, [0; 64]),
        }
    }

    pub fn local_address(&mut self, local: Local, offset: i32) -> Value {
        self.insts.push(Inst::new(Op::LocalAddress { local, offset }, Type::I64, []))
    }

    #[inline]
    pub fn as_int(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Int(constant) => Some(constant),
            _ => None,
        }
    }

    /// Makes `value` stand for `replacement`. The caller takes it out of its block.
    #[inline]
    pub fn alias(&mut self, value: Value, replacement: Value) {
        self.insts[value] = Inst::new(Op::Alias, self[value].ty, [replacement]);
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while matches!(self[value].op, Op::Alias) {
            value = self[value].arg(0);
        }
        value
    }

    /// Replaces each operand of an instruction that is an alias by the value that it stands for.
    #[inline(always)]
    pub fn resolve_args(&mut self, value: Value) {
        if self.any_arg(&self[value], |_, operand| matches!(operand.op, Op::Alias)) {
            self.resolve_each_arg(value);
        }
    }

    #[inline(never)]
    fn resolve_each_arg(&mut self, value: Value) {
        let Inst { count, operands, .. } = self.insts[value];
        if count == Inst::POOLED {
            for index in self.insts[value].pooled() {
                self.operand_pool[index] = self.resolve(self.operand_pool[index]);
            }
        } else {
            for (index, operand) in operands.into_iter().enumerate().take(count.into()) {
                self.insts[value].operands[index] = self.resolve(operand);
            }
        }
    }

    /// Replaces each alias among the uses of a block's exit by the value that it stands for.
    #[inline(always)]
    pub fn resolve_exit(&mut self, block: Block) {
        let resolve = |value: &mut Value| {
            while matches!(self.insts[*value].op, Op::Alias) {
                *value = self.insts[*value].arg(0);
            }
        };
        let data = &mut self.blocks[block];
        data.operands.iter_mut().for_each(resolve);
        for edge in &mut data.edges {
            edge.args.iter_mut().for_each(resolve);
        }
    }

    /// Resolves every use of an alias, and drops aliases and removed instructions from their blocks.
    pub fn resolve_aliases(&mut self) {
        for index in 0..self.order.len() {
            let block = self.order[index];
            let mut insts = std::mem::take(&mut self.blocks[block].insts);
            insts.retain_copied(|value| {
                self.resolve_args(value);
                !matches!(self[value].op, Op::Alias | Op::Nop)
            });
            self.blocks[block].insts = insts;
            self.resolve_exit(block);
        }
    }

    /// Takes the instructions that were made `Nop` out of a block.
    pub fn drop_removed(&mut self, block: Block) {
        self.blocks[block].insts.retain_copied(|value| !matches!(self.insts[value].op, Op::Nop));
    }

    /// Replaces each operand of a block's instructions and of its exit.
    pub fn map_uses(&mut self, block: Block, mut replace: impl FnMut(&mut Self, Value) -> Value) {
        let mut data = std::mem::replace(&mut self.blocks[block], BlockData::new(Region::BODY, 0.0));
        for &value in &data.insts {
            for index in 0..self.args(value).len() {
                self.args_mut(value)[index] = replace(self, self.args(value)[index]);
            }
        }
        data.exit_uses_mut().for_each(|value| *value = replace(self, *value));
        self.blocks[block] = data;
    }

    /// The comparison on which a block branches.
    #[inline(always)]
    pub fn branch_condition(&self, block: Block) -> Option<(Cond, Value, Value)> {
        let data = &self.blocks[block];
        let inst = &self[*data.operands.first().filter(|_| data.exit == Exit::Branch)?];
        let Op::Compare(cond) = inst.op else { return None };
        Some((cond, inst.arg(0), inst.arg(1)))
    }

    /// The comparison that holds along one edge of a branch.
    #[inline(always)]
    pub fn edge_condition(&self, block: Block, edge: u32) -> Option<(Cond, Value, Value)> {
        let (cond, a, b) = self.branch_condition(block)?;
        Some((if edge == 0 { cond } else { cond.negated(self[a].ty) }, a, b))
    }

    pub fn has_handlers(&self) -> bool {
        self.regions.len() > 1
    }

    /// A region and those around it, innermost first.
    pub fn enclosing(&self, region: Region) -> impl Iterator<Item = Region> + '_ {
        std::iter::successors(Some(region), |&inner| self.regions[inner].parent)
    }

    /// The roots that control can reach from `block` other than by an edge: the handlers and filters of every try around
    /// it, and the block where a catch resumes.
    pub fn exceptional_successors(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let data = &self.blocks[block];
        let resume = match data.exit {
            Exit::CatchReturn(resume) => Some(resume),
            _ => None,
        };
        let handlers = self.enclosing(data.region).flat_map(|region| self.regions[region].handlers());
        handlers.flat_map(|handler| handler.entries()).chain(resume)
    }
}
