//! Makes random IR that moves one kind of struct around in every way that the importer can.

use jit_core::ir::{
    Argument, Base, BinaryOp, Block, Builder, Call, CallFlags, Callee, Exit, Flags, Function, Handler, HandlerKind,
    Inst, Layout, LayoutId, LayoutNode, Local, LocalFlags, Location, Op, Place, Region, RegionData, RegionKind, Role,
    Type, Value,
};

/// The address of memory that is in no local.
pub const HEAP: usize = 256;
pub const HEAP_BYTES: usize = 256;
pub const STACK_STRUCT_SLOTS: usize = 128;

const FIELD_TYPES: [Type; 10] =
    [Type::I8, Type::U8, Type::I16, Type::U16, Type::I32, Type::I32, Type::I64, Type::F32, Type::F64, Type::Ref];
const VIEW_TYPES: [Type; 7] = [Type::I8, Type::U16, Type::I32, Type::I64, Type::F32, Type::F64, Type::V128];

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (self.next() % u64::from(limit)) as u32
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

/// The offsets of the bytes that are not padding.
pub fn data_bytes(layout: &Layout) -> impl Iterator<Item = u32> + '_ {
    layout.nodes[1..].iter().flat_map(|node| node.offset..node.offset + node.size)
}

fn random_layout(random: &mut Random) -> Layout {
    let node = |parent, offset, size, ty| LayoutNode { parent, offset, size, ty, significant_padding: false };
    let mut layout = Layout { nodes: vec![node(None, 0, 0, Type::Void)], ..Layout::default() };
    let count = random.pick(&[1, 2, 2, 3, 3, 4, 4, 6, 13]);
    let uniform = random.pick(&FIELD_TYPES);
    let is_uniform = random.below(3) == 0;
    let mut alignment = 1;
    for _ in 0..count {
        let ty = if is_uniform { uniform } else { random.pick(&FIELD_TYPES) };
        let offset = layout.size.next_multiple_of(ty.size());
        layout.nodes.push(node(Some(0), offset, ty.size(), ty));
        layout.gc_slots.extend(ty.is_gc().then_some((offset, ty)));
        layout.size = offset + ty.size();
        alignment = alignment.max(ty.size());
    }
    layout.size = layout.size.next_multiple_of(alignment);
    layout.nodes[0].size = layout.size;
    layout
}

/// Two structs side by side.
fn pair_layout(inner: &Layout) -> Layout {
    let mut pair = Layout { size: inner.size * 2, nodes: vec![inner.nodes[0]], ..Layout::default() };
    pair.nodes[0].size = pair.size;
    for start in [0, inner.size] {
        let index = pair.nodes.len() as u32;
        let moved = |node: &LayoutNode| LayoutNode {
            parent: Some(node.parent.map_or(0, |_| index)),
            offset: start + node.offset,
            ..*node
        };
        pair.nodes.extend(inner.nodes.iter().map(moved));
        pair.gc_slots.extend(inner.gc_slots.iter().map(|&(offset, ty)| (start + offset, ty)));
    }
    pair
}

struct Generator<'f> {
    builder: Builder<'f>,
    random: Random,
    id: LayoutId,
    layout: Layout,
    /// Whether any view of its bytes is as good as another: it has no padding and no references.
    is_plain: bool,
    variables: Vec<Local>,
    pair: Local,
    pointer: Local,
    heap: Value,
    /// If so, no value is used outside the statement that made it.
    has_handlers: bool,
}

/// Gives the function, and the layout of its struct.
pub fn generate(seed: u64) -> (Function, LayoutId) {
    let mut function = Function::new(0);
    let mut random = Random(seed);
    let layout = random_layout(&mut random);
    let id = function.layouts.push(layout.clone());
    let pair = function.layouts.push(pair_layout(&layout));
    let variables: Vec<_> = (0..3).map(|_| function.new_struct_local(id, LocalFlags::ZEROED)).collect();
    if random.below(3) == 0 {
        function.locals[variables[0]].flags = LocalFlags::PARAMETER;
        function.locals[variables[0]].incoming = Some(0);
    }
    let pair = function.new_struct_local(pair, LocalFlags::ZEROED);
    let pointer = function.new_local(Type::ByRef, LocalFlags::empty());
    let mut builder = Builder { function: &mut function, block: Block::ENTRY };
    let heap = builder.push(Inst::new(Op::Param(Location::Integer(0)), Type::I64, []));
    builder.store(Place::local(pointer), Type::ByRef, heap);
    let is_plain = layout.gc_slots.is_empty() && data_bytes(&layout).count() as u32 == layout.size;
    let has_handlers = random.below(2) == 0;
    let mut generator =
        Generator { builder, random, id, layout, is_plain, variables, pair, pointer, heap, has_handlers };
    generator.statements(2);
    for _ in 0..3 {
        let place = generator.place();
        generator.observe_fields(place);
    }
    generator.exit(Exit::Return, &[], &[]);
    (function, id)
}

impl Generator<'_> {
    fn statements(&mut self, depth: u32) {
        for _ in 0..=self.random.below(5) {
            match self.random.below(if depth == 0 { 6 } else { 9 }) {
                6 => self.choice(|this| this.statements(depth - 1)),
                7 => self.repeat(depth - 1),
                8 => self.try_catch(depth - 1),
                _ => self.statement(),
            }
        }
    }

    fn statement(&mut self) {
        let place = self.place();
        match self.random.below(12) {
            0 | 1 => self.write_field(place),
            2 | 3 => self.read_field(place),
            4 | 5 => self.define(place),
            6 => self.consume(place),
            7 => {
                let place = self.check(place);
                let pointer = Place::local(self.pointer);
                let address = self.builder.address_of(place);
                self.builder.store(pointer, Type::ByRef, address);
            }
            8 if self.random.below(4) == 0 => {
                let place = self.check(place);
                let address = self.builder.address_of(place);
                self.call(&[(Location::StubContext, Role::Value, address)], Type::Void);
            }
            _ => self.through_temporary(),
        }
    }

    /// What inlined arguments, constructors and results look like.
    fn through_temporary(&mut self) {
        let temporary = Place::local(self.builder.function.new_struct_local(self.id, LocalFlags::TEMPORARY));
        match self.random.below(4) {
            0 => self.choice(|this| this.define(temporary)),
            _ => self.define(temporary),
        }
        for _ in 0..self.random.below(3) {
            match self.random.below(5) {
                0 => self.write_field(temporary),
                1 => self.read_field(temporary),
                2 => self.choice(Self::statement),
                _ => self.statement(),
            }
        }
        match self.random.below(5) {
            0 => self.choice(|this| this.maybe_consume(temporary)),
            _ => self.consume(temporary),
        }
    }

    fn maybe_consume(&mut self, place: Place) {
        if self.random.below(2) == 0 {
            self.consume(place);
        }
    }

    /// Somewhere that holds a struct.
    fn place(&mut self) -> Place {
        let indirect = |address, flags| Place { base: Base::Address(address), offset: 0, flags };
        let in_body = !self.has_handlers;
        match self.random.below(12) {
            0 => indirect(self.builder.load(Place::local(self.pointer), Type::ByRef), Flags::MAY_FAULT),
            1 if in_body => indirect(self.heap, Flags::NOT_HEAP),
            1 | 2 => {
                // Null one time in two, or never.
                let bits = self.call(&[], Type::I64);
                let mask = self.builder.function.int(Type::I64, HEAP as i64);
                let op = if self.random.below(4) == 0 { bits } else { mask };
                indirect(
                    self.builder.push(Inst::new(Op::Binary(BinaryOp::And), Type::I64, [op, mask])),
                    Flags::MAY_FAULT,
                )
            }
            3 | 4 => Place::local(self.pair).at((self.random.below(2) * self.layout.size) as i32),
            _ => Place::local(self.random.pick(&self.variables)),
        }
    }

    fn check(&mut self, place: Place) -> Place {
        if let Base::Address(address) = place.base {
            self.builder.push(Inst::new(Op::NullCheck, Type::Void, [address]));
        }
        place.checked()
    }

    fn field(&mut self) -> (i32, Type) {
        let view = self.random.pick(&VIEW_TYPES);
        if self.is_plain && view.size() <= self.layout.size && self.random.below(4) == 0 {
            let offset = self.random.below(self.layout.size - view.size() + 1);
            let alignment = self.random.pick(&[1, view.size(), view.size()]);
            return ((offset / alignment * alignment) as i32, view);
        }
        let node = self.random.pick(&self.layout.nodes[1..]);
        (node.offset as i32, node.ty)
    }

    fn write_field(&mut self, place: Place) {
        let (offset, ty) = self.field();
        let value =
            if self.random.below(4) == 0 { self.builder.function.zero(ty) } else { self.call(&[], ty.widened()) };
        self.builder.store(place.at(offset), ty, value);
    }

    fn read_field(&mut self, place: Place) {
        let (offset, ty) = self.field();
        self.observe(place.at(offset), ty);
    }

    fn observe(&mut self, place: Place, ty: Type) {
        let value = self.builder.load(place, ty);
        self.call(&[(Location::Integer(0), Role::Value, value)], Type::Void);
    }

    fn observe_fields(&mut self, place: Place) {
        for node in self.layout.nodes.clone().into_iter().skip(1) {
            self.observe(place.at(node.offset as i32), node.ty);
        }
    }

    /// The pieces of a whole local that is small enough for registers.
    fn pieces(&self, place: Place) -> Option<Vec<(u32, Type)>> {
        let is_whole = matches!(place.base, Base::Local(local) if local != self.pair);
        let piece = |offset: u32| {
            let plain = Type::integer_of_size((self.layout.size - offset).min(8).next_power_of_two());
            (offset, self.layout.gc_slot_at(offset).or(plain).unwrap())
        };
        (is_whole && self.layout.size <= 16).then(|| (0..self.layout.size).step_by(8).map(piece).collect())
    }

    /// Gives every field a new value.
    fn define(&mut self, place: Place) {
        match (self.random.below(6), self.pieces(place), place.base) {
            (0, ..) => self.builder.zero(place, self.id),
            (1, Some(pieces), _) => {
                for (offset, ty) in pieces {
                    let value = self.call(&[], ty.widened());
                    self.builder.store(place.at(offset as i32).with(Flags::PIECE), ty, value);
                }
            }
            (1 | 2, _, Base::Local(_)) => {
                let address = self.builder.address_of(place);
                self.call(&[(Location::Integer(0), Role::ReturnBuffer(self.id), address)], Type::Void);
            }
            (3, _, Base::Local(local)) if local == self.pair && self.is_plain => {
                let shifted = Place::local(local).at(self.random.below(self.layout.size + 1) as i32);
                self.builder.copy(place, shifted, self.id);
            }
            _ => {
                let source = self.place();
                self.builder.copy(place, source, self.id);
            }
        }
    }

    /// Uses the whole struct.
    fn consume(&mut self, place: Place) {
        match (self.random.below(4), self.pieces(place)) {
            (0, Some(pieces)) => {
                for (offset, ty) in pieces {
                    let data = data_bytes(&self.layout).filter(|byte| byte / 8 == offset / 8);
                    let mask = data.fold(0, |mask, byte| mask | 0xff << (byte % 8 * 8));
                    let mask = self.builder.function.int(ty.widened(), mask);
                    let piece = self.builder.load(place.at(offset as i32).with(Flags::PIECE), ty);
                    let value = self.builder.push(Inst::new(Op::Binary(BinaryOp::And), ty.widened(), [piece, mask]));
                    self.call(&[(Location::Integer(0), Role::Value, value)], Type::Void);
                }
            }
            (0 | 1, _) => {
                let place = self.check(place);
                let address = self.builder.address_of(place);
                self.call(&[(Location::Stack(0), Role::StackStruct(self.id), address)], Type::Void);
            }
            _ => {
                let destination = self.place();
                self.builder.copy(destination, place, self.id);
            }
        }
    }

    fn call(&mut self, arguments: &[(Location, Role, Value)], result: Type) -> Value {
        let mut call = Call::new(Callee::Method(jit_ee::MethodHandle(0)), CallFlags::empty());
        call.arguments.extend(arguments.iter().map(|&(location, role, _)| Argument { location, role }));
        call.results.extend((result != Type::Void).then_some(Location::Integer(0)));
        if arguments.iter().any(|argument| matches!(argument.0, Location::Stack(_))) {
            call.stack_bytes = self.layout.size;
        }
        let operands: Vec<_> = arguments.iter().map(|argument| argument.2).collect();
        self.builder.call(call, &operands, &[result])
    }

    fn block(&mut self, factor: f32) -> Block {
        let data = &self.builder.function.blocks[self.builder.block];
        self.builder.function.new_block(data.region, data.weight * factor)
    }

    fn exit(&mut self, exit: Exit, operands: &[Value], targets: &[Block]) {
        self.builder.function.blocks[self.builder.block].set_exit(exit, operands, targets);
    }

    fn branch(&mut self, targets: [Block; 2]) {
        let bits = self.call(&[], Type::I32);
        let one = self.builder.function.int(Type::I32, 1);
        let condition = self.builder.binary(BinaryOp::And, Type::I32, bits, one);
        self.exit(Exit::Branch, &[condition], &targets);
    }

    fn choice(&mut self, mut arm: impl FnMut(&mut Self)) {
        let arms = [self.block(0.5), self.block(0.5)];
        let join = self.block(1.0);
        self.branch(arms);
        for start in arms {
            self.builder.block = start;
            arm(self);
            self.exit(Exit::Jump, &[], &[join]);
        }
        self.builder.block = join;
    }

    fn repeat(&mut self, depth: u32) {
        let head = self.block(8.0);
        let after = self.block(1.0);
        self.exit(Exit::Jump, &[], &[head]);
        self.builder.block = head;
        self.statements(depth);
        self.branch([head, after]);
        self.builder.block = after;
    }

    fn try_catch(&mut self, depth: u32) {
        if !self.has_handlers || self.builder.function.blocks[self.builder.block].region != Region::BODY {
            return;
        }
        let resume = self.block(0.0);
        let after = self.block(1.0);
        let function = &mut *self.builder.function;
        let funclet = function.regions.push(RegionData { kind: RegionKind::Funclet, parent: Some(Region::BODY) });
        let entry = function.new_block(funclet, 0.0);
        let handler = Handler { kind: HandlerKind::Catch { class_token: 0 }, entry, region: funclet };
        let guarded =
            function.regions.push(RegionData { kind: RegionKind::Try(vec![handler]), parent: Some(Region::BODY) });
        let start = function.new_block(guarded, 1.0);
        self.exit(Exit::Jump, &[], &[start]);
        self.builder.block = start;
        self.statements(depth);
        self.exit(Exit::Jump, &[], &[after]);
        self.builder.block = entry;
        self.statements(0);
        self.exit(Exit::CatchReturn(resume), &[], &[]);
        self.builder.block = resume;
        self.exit(Exit::Jump, &[], &[after]);
        self.builder.block = after;
    }
}
