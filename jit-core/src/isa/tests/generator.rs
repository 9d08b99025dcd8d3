//! Seeded random functions in SSA form, with branches, loops, switches, calls and more live values than registers.

use crate::ir::{
    Argument, BinaryOp, Block, Builder, Call, CallFlags, Callee, Cond, Edge, Exit, Flags, Function, Inst, Location, Op,
    Region, Role, Throw, Type, Value,
};
use crate::isa::Architecture;
use crate::isa::abi::Assigner;

const DEEPEST: u32 = 3;
const WEIGHTS: [f32; 4] = [0.0, 0.1, 0.5, 1.0];
const OPERATIONS: [BinaryOp; 8] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Xor, Div, UMulHigh, Shl, RotateLeft]
};

struct Generator<'f> {
    builder: Builder<'f>,
    architecture: Architecture,
    random: u64,
    /// The current value of each of the program's variables.
    variables: Vec<Value>,
    /// An address that all loads and stores go through.
    memory: Value,
}

/// A function that loads one variable of each of `types`, runs about `statements` statements on them, and stores them.
pub fn function(architecture: Architecture, seed: u64, types: &[Type], statements: usize) -> Function {
    let mut function = Function::new(0);
    let mut builder = Builder { function: &mut function, block: Block::ENTRY };
    let memory = builder.push(Inst::new(Op::Param(Location::Integer(0)), Type::ByRef, []));
    let on_stack = builder.push(Inst::new(Op::Param(Location::Stack(0)), Type::Ref, []));
    let mut generator = Generator { builder, architecture, random: seed, variables: Vec::new(), memory };
    generator.variables = types.iter().map(|&ty| generator.load(ty)).chain([on_stack]).collect();
    (0..statements).for_each(|_| generator.statement(0));
    generator.variables.clone().into_iter().for_each(|value| generator.store(value, Flags::NOT_HEAP));
    generator.exit(Exit::Return, &[], Vec::new());
    function
}

impl Generator<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % limit
    }

    fn type_of(&self, value: Value) -> Type {
        self.builder.function[value].ty
    }

    fn any(&mut self) -> Value {
        let index = self.below(self.variables.len());
        self.variables[index]
    }

    /// Usually a variable, sometimes a constant or a fresh load.
    fn of_type(&mut self, ty: Type) -> Value {
        let found = (0..8).find_map(|_| Some(self.any()).filter(|&value| self.type_of(value) == ty));
        match (found, self.below(8)) {
            (_, 0) if matches!(ty, Type::I32 | Type::I64) => self.builder.function.int(ty, self.random as i64 >> 20),
            (_, 1) if ty != Type::Mask => self.builder.function.zero(ty),
            (Some(value), _) => value,
            (None, _) => self.load(ty),
        }
    }

    fn load(&mut self, ty: Type) -> Value {
        let offset = 8 * self.below(64) as i32;
        self.builder.push(Inst::new(Op::Load { offset, ty }, ty, [self.memory]))
    }

    fn store(&mut self, value: Value, flags: Flags) {
        let store = Op::Store { offset: 8 * self.below(64) as i32, ty: self.type_of(value) };
        self.builder.push(Inst::new(store, Type::Void, [self.memory, value]).with(flags));
    }

    fn condition(&mut self) -> Value {
        let operands = [self.of_type(Type::I32), self.of_type(Type::I32)];
        self.builder.push(Inst::new(Op::Compare(Cond::Lt), Type::I32, operands))
    }

    fn statement(&mut self, depth: u32) {
        let index = self.below(self.variables.len());
        let ty = self.type_of(self.variables[index]);
        match self.below(if depth < DEEPEST { 14 } else { 11 }) {
            0..4 => self.variables[index] = self.compute(ty),
            4..6 => self.variables[index] = self.of_type(ty),
            6 => self.store(self.variables[index], Flags::empty()),
            7 if ty.is_integer() || ty.is_float() => self.variables[index] = self.call(ty),
            8 if ty.is_integer() => {
                let operands = [self.condition(), self.of_type(ty), self.of_type(ty)];
                self.variables[index] = self.builder.push(Inst::new(Op::Select, ty, operands));
            }
            9 => {
                let operands = [self.of_type(Type::I32), self.of_type(Type::I32)];
                self.builder.push(Inst::new(
                    Op::Check { cond: Cond::ULt, throw: Throw::IndexOutOfRange },
                    Type::Void,
                    operands,
                ));
            }
            11 => self.fork(Exit::Branch, 2, depth),
            12 => self.fork(Exit::Switch, 6, depth),
            13 => self.repeat(depth),
            _ => self.variables[index] = self.load(ty),
        }
    }

    fn compute(&mut self, ty: Type) -> Value {
        let op = match ty {
            Type::I32 | Type::I64 => OPERATIONS[self.below(OPERATIONS.len())],
            Type::F32 | Type::F64 => OPERATIONS[self.below(3)],
            _ => return self.load(ty),
        };
        let second = if matches!(op, BinaryOp::Shl | BinaryOp::RotateLeft) { Type::I32 } else { ty };
        let operands = [self.of_type(ty), self.of_type(second)];
        self.builder.push(Inst::new(Op::Binary(op), ty, operands))
    }

    fn call(&mut self, result: Type) -> Value {
        let mut args: Vec<_> = (0..self.below(12)).map(|_| self.any()).collect();
        args.retain(|&arg| self.type_of(arg) <= Type::F64);
        let callee = if self.below(2) == 0 { Callee::Indirect } else { Callee::Method(jit_ee::MethodHandle(1)) };
        let mut call = Call::new(callee, CallFlags::empty());
        let mut assigner = Assigner::new(self.architecture);
        call.arguments.extend(
            args.iter().map(|&arg| Argument { location: assigner.scalar(self.type_of(arg)), role: Role::Value }),
        );
        call.results.push(Assigner::new(self.architecture).scalar(result));
        call.stack_bytes = assigner.stack_bytes();
        args.extend((callee == Callee::Indirect).then(|| self.of_type(Type::I64)));
        self.builder.call(call, &args, &[result])
    }

    fn new_block(&mut self, factor: f32) -> Block {
        let weight = self.builder.function.blocks[self.builder.block].weight * factor;
        self.builder.function.new_block(Region::BODY, weight)
    }

    fn exit(&mut self, exit: Exit, operands: &[Value], edges: Vec<Edge>) {
        let data = &mut self.builder.function.blocks[self.builder.block];
        data.exit = exit;
        data.operands = operands.into();
        data.edges = edges;
    }

    /// An edge that passes the first `count` variables.
    fn edge(&self, target: Block, count: usize) -> Edge {
        Edge::new(target, &self.variables[..count])
    }

    fn enter_with_params(&mut self, block: Block, count: usize) {
        self.builder.block = block;
        for index in 0..count {
            self.variables[index] = self.builder.function.new_block_param(block, self.type_of(self.variables[index]));
        }
    }

    fn statements(&mut self, depth: u32) {
        (0..self.below(5)).for_each(|_| self.statement(depth + 1));
    }

    /// Some of the ways go straight to the join, over critical edges.
    fn fork(&mut self, exit: Exit, ways: usize, depth: u32) {
        let selector = if exit == Exit::Branch { self.condition() } else { self.of_type(Type::I32) };
        let start = self.builder.block;
        let before = self.variables.clone();
        let count = self.below(self.variables.len() + 1);
        let join = self.new_block(1.0);
        let mut edges = Vec::new();
        for _ in 0..ways {
            if self.below(3) == 0 {
                edges.push(self.edge(join, count));
                continue;
            }
            let factor = WEIGHTS[self.below(WEIGHTS.len())];
            self.builder.block = self.new_block(factor);
            edges.push(self.builder.block.into());
            self.statements(depth);
            self.exit(Exit::Jump, &[], vec![self.edge(join, count)]);
            self.builder.block = start;
            self.variables = before.clone();
        }
        self.exit(exit, &[selector], edges);
        // Otherwise the join stays before its predecessors in the layout.
        if self.below(2) == 0 {
            self.builder.function.order.retain(|&block| block != join);
            self.builder.function.order.push(join);
        }
        self.enter_with_params(join, count);
    }

    fn repeat(&mut self, depth: u32) {
        let head = self.new_block(8.0);
        let count = self.below(self.variables.len() + 1);
        self.exit(Exit::Jump, &[], vec![self.edge(head, count)]);
        self.enter_with_params(head, count);
        self.statements(depth);
        let condition = self.condition();
        let after = self.new_block(1.0 / 8.0);
        self.exit(Exit::Branch, &[condition], vec![self.edge(head, count), after.into()]);
        self.builder.block = after;
    }
}
