//! Adds the inline tests that let common cases skip a call to a runtime routine.

use crate::ir::{
    BinaryOp, Block, Builder, Cond, Conversion, Edge, Exit, Flags, Function, Inst, Op, Shortcut, Type, Value,
};
use crate::session::Session;

/// Of the runs that reach a cast, the share that is guessed to need the routine.
const CAST_MISS_RATE: f32 = 0.1;
const ARRAY_LENGTH_OFFSET: u32 = 8;
const ARRAY_ELEMENTS_OFFSET: i32 = 16;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.calls.iter().all(|call| call.shortcut.is_none()) {
        return;
    }
    for block in std::mem::take(&mut function.order) {
        function.order.push(block);
        let wanted = |shortcut: &Shortcut| match shortcut {
            Shortcut::Dictionary { .. } => true,
            _ => session.optimize,
        };
        let shortcut_of = |function: &Function, value: Value| match function[value].op {
            Op::Call(call) => match function.calls[call].shortcut? {
                Shortcut::StoreElement { array_class: None } if !always_fits(function, &function[value]) => None,
                shortcut => Some(shortcut).filter(wanted),
            },
            _ => None,
        };
        let data = &function.blocks[block];
        if data.weight == 0.0 || data.insts.iter().all(|&value| shortcut_of(function, value).is_none()) {
            continue;
        }
        session.cfg = None;
        let empty = crate::ir::BlockData::new(data.region, data.weight);
        let mut original = std::mem::replace(&mut function.blocks[block], empty);
        std::mem::swap(&mut function.blocks[block].params, &mut original.params);
        let mut builder = Builder { function, block };
        for value in original.insts {
            match shortcut_of(builder.function, value) {
                Some(shortcut) => Expansion::around(&mut builder, value, shortcut),
                None => builder.function.blocks[builder.block].insts.push(value),
            }
        }
        let last = &mut builder.function.blocks[builder.block];
        last.exit = original.exit;
        last.operands = original.operands;
        last.edges = original.edges;
    }
}

/// Whether a store into an array is of null, or of an element of the same array.
fn always_fits(function: &Function, store: &Inst) -> bool {
    let object = &function[store.arg(2)];
    match object.op {
        Op::Int(0) => true,
        Op::Load { offset: 0, .. } => {
            let element = &function[object.arg(0)];
            matches!(element.op, Op::Index { .. }) && element.arg(0) == store.arg(0)
        }
        _ => false,
    }
}

struct Expansion<'b, 'f> {
    builder: &'b mut Builder<'f>,
    slow: Block,
    join: Block,
}

impl<'b, 'f> Expansion<'b, 'f> {
    /// Leaves the builder in the block where the paths join.
    fn around(builder: &'b mut Builder<'f>, call: Value, shortcut: Shortcut) {
        let function = &mut *builder.function;
        let region = function.blocks[builder.block].region;
        let weight = function.blocks[builder.block].weight;
        let tests_class = matches!(shortcut, Shortcut::SameClass | Shortcut::StoreElement { .. });
        let slow_weight = if tests_class { weight * CAST_MISS_RATE } else { 0.0 };
        let join = function.new_block(region, weight);
        let slow = function.new_block(region, slow_weight);

        // The join's parameter takes the call's number, so that no use has to change.
        let inst = function[call];
        let moved = Builder { function, block: slow }.push(inst);
        function.blocks[slow].set_exit(Exit::Jump, &[], &[join]);
        if inst.ty != Type::Void {
            function.insts[call] = Inst::new(Op::BlockParam, inst.ty, []);
            function.blocks[join].params.push(call);
            function.blocks[slow].edges[0].args.push(moved);
        }

        let mut expansion = Self { builder, slow, join };
        match shortcut {
            Shortcut::Dictionary { offsets, count, size_offset } => {
                expansion.dictionary(inst.arg(0), &offsets[..count.into()], size_offset);
            }
            Shortcut::Initialized { flag } => expansion.initialized(flag),
            Shortcut::SameClass => expansion.same_class(inst.arg(0), inst.arg(1)),
            Shortcut::NotSuspending { trap } => expansion.not_suspending(trap),
            Shortcut::ThreadBlock { count, blocks } => expansion.thread_block(inst.arg(0), inst.arg(1), count, blocks),
            Shortcut::StoreElement { array_class } => expansion.store_element(&inst, array_class),
        }
        expansion.builder.function.inherit_position(moved, call);
        expansion.builder.block = join;
    }

    fn dictionary(&mut self, context: Value, offsets: &[u32], size_offset: Option<u16>) {
        let Some((&slot, path)) = offsets.split_last() else { unreachable!("a dictionary is at least one load away") };
        let table = path.iter().fold(context, |table, &offset| self.load(table, offset, Type::I64));
        if let Some(size_offset) = size_offset {
            let size = self.load(table, size_offset.into(), Type::I64);
            let needed = self.builder.function.int(Type::I64, slot.into());
            let too_short = self.builder.compare(Cond::Le, size, needed);
            self.go_on_unless(too_short, self.slow.into());
        }
        let entry = self.load(table, slot, Type::I64);
        let filled = self.against_zero(Cond::Ne, entry);
        self.finish(filled, &[entry]);
    }

    fn initialized(&mut self, flag: u64) {
        let address = self.builder.function.address(flag);
        // Volatile, so that the statics are read after the flag even where loads can be reordered.
        let word = self
            .builder
            .push(Inst::new(Op::Load { offset: 0, ty: Type::I32 }, Type::I32, [address]).with(Flags::VOLATILE));
        let one = self.builder.function.int(Type::I32, 1);
        let bit = self.builder.binary(BinaryOp::And, Type::I32, word, one);
        let set = self.against_zero(Cond::Ne, bit);
        self.finish(set, &[]);
    }

    fn same_class(&mut self, class: Value, object: Value) {
        if !self.builder.function[object].flags.contains(Flags::NON_NULL) {
            let null = self.against_zero(Cond::Eq, object);
            self.go_on_unless(null, Edge::new(self.join, &[object]));
        }
        let actual = self.load(object, 0, Type::I64);
        let same = self.builder.compare(Cond::Eq, actual, class);
        self.finish(same, &[object]);
    }

    fn not_suspending(&mut self, trap: u64) {
        let address = self.builder.function.address(trap);
        let word = self.load(address, 0, Type::I32);
        self.builder.function.insts[word].flags |= Flags::VOLATILE;
        let clear = self.against_zero(Cond::Eq, word);
        self.finish(clear, &[]);
    }

    fn thread_block(&mut self, index: Value, record: Value, count: u32, blocks: u32) {
        let count = self.load(record, count, Type::I32);
        let too_short = self.builder.compare(Cond::Le, count, index);
        self.go_on_unless(too_short, self.slow.into());
        let blocks = self.load(record, blocks, Type::Ref);
        let index = self.builder.function.as_int(index).expect("the index is a constant") as u32;
        let block = self.load(blocks, index * Type::POINTER_SIZE, Type::ByRef);
        let made = self.against_zero(Cond::Ne, block);
        self.finish(made, &[block]);
    }

    /// Whatever throws is left to the routine, so that a stack trace is as it would be without the shortcut.
    fn store_element(&mut self, call: &Inst, array_class: Option<u64>) {
        let [array, index, object] = [0, 1, 2].map(|operand| call.arg(operand));
        if !self.builder.function.is_non_null(array) {
            let null = self.against_zero(Cond::Eq, array);
            self.go_on_unless(null, self.slow.into());
        }
        if let Some(class) = array_class.filter(|_| !always_fits(self.builder.function, call)) {
            let actual = self.load(array, 0, Type::I64);
            let expected = self.builder.function.address(class);
            let differs = self.builder.compare(Cond::Ne, actual, expected);
            self.go_on_unless(differs, self.slow.into());
        }
        let length = self.load(array, ARRAY_LENGTH_OFFSET, Type::I32);
        let length = self.builder.convert(Conversion::ZeroExtend, Type::I64, length);
        let outside = self.builder.compare(Cond::UGe, index, length);
        self.go_on_unless(outside, self.slow.into());
        let element = Op::Index { scale: Type::POINTER_SIZE, offset: ARRAY_ELEMENTS_OFFSET };
        let address = self.builder.fold(Inst::new(element, Type::ByRef, [array, index]));
        self.builder.store(self.builder.function.place(address, 0, Flags::HEAP), Type::Ref, object);
        self.builder.jump(self.join);
    }

    fn load(&mut self, address: Value, offset: u32, ty: Type) -> Value {
        self.builder.push(Inst::new(Op::Load { offset: offset as i32, ty }, ty, [address]))
    }

    fn against_zero(&mut self, cond: Cond, value: Value) -> Value {
        let zero = self.builder.function.zero(self.builder.function[value].ty);
        self.builder.compare(cond, value, zero)
    }

    fn go_on_unless(&mut self, condition: Value, taken: Edge) {
        let data = &self.builder.function.blocks[self.builder.block];
        let next = self.builder.function.new_block(data.region, data.weight);
        self.builder.branch(condition, taken, next);
        self.builder.block = next;
    }

    /// Skips the call if `condition` holds.
    fn finish(&mut self, condition: Value, result: &[Value]) {
        self.builder.branch(condition, Edge::new(self.join, result), self.slow);
    }
}
