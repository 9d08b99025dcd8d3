//! Shorthand for building a function, running passes on it and looking at the result.

use crate::ir::{
    Argument, BinaryOp, Block, Builder, Call, CallFlags, Callee, Cond, Conversion, Exit, Flags, Function, Inst, Local,
    LocalFlags, Location, Op, Place, Role, Throw, Type, Value,
};
use crate::isa::{Target, TargetName};
use crate::options::Options;
use crate::pipeline::run_pass;
use crate::session::Session;

pub struct Sketch {
    pub function: Function,
    pub block: Block,
}

impl Sketch {
    pub fn new<const N: usize>(parameters: [Type; N]) -> (Self, [Value; N]) {
        let mut sketch = Self { function: Function::new(0), block: Block::ENTRY };
        let mut registers = 0..;
        let values = parameters.map(|ty| {
            let location = Location::Integer(registers.next().unwrap());
            sketch.emit().push(Inst::new(Op::Param(location), ty, []))
        });
        (sketch, values)
    }

    pub fn emit(&mut self) -> Builder<'_> {
        Builder { function: &mut self.function, block: self.block }
    }

    pub fn int(&mut self, number: i64) -> Value {
        self.function.int(Type::I32, number)
    }

    pub fn by(&mut self, op: BinaryOp, a: Value, number: i64) -> Value {
        let ty = self.function[a].ty;
        let b = self.function.int(ty, number);
        self.emit().binary(op, ty, a, b)
    }

    pub fn compare(&mut self, cond: Cond, a: Value, number: i64) -> Value {
        let b = self.function.int(self.function[a].ty, number);
        self.emit().compare(cond, a, b)
    }

    pub fn local(&mut self, ty: Type) -> Local {
        self.function.new_local(ty, LocalFlags::ZEROED)
    }

    pub fn get(&mut self, local: Local) -> Value {
        let ty = self.function.locals[local].ty;
        self.emit().load(Place::local(local), ty)
    }

    pub fn set(&mut self, local: Local, value: Value) {
        let ty = self.function.locals[local].ty;
        self.emit().store(Place::local(local), ty, value);
    }

    pub fn set_int(&mut self, local: Local, number: i64) {
        let value = self.int(number);
        self.set(local, value);
    }

    pub fn field(&self, object: Value, offset: i32) -> Place {
        self.function.place(object, offset, Flags::MAY_FAULT | Flags::FIELD)
    }

    pub fn load_field(&mut self, object: Value, offset: i32) -> Value {
        let place = self.field(object, offset);
        self.emit().load(place, Type::I32)
    }

    pub fn length(&mut self, array: Value) -> Value {
        let place = self.function.place(array, 8, Flags::MAY_FAULT | Flags::INVARIANT | Flags::LENGTH);
        self.emit().load(place, Type::I32)
    }

    /// Checks the index.
    pub fn element(&mut self, array: Value, index: Value) -> Place {
        let length = self.length(array);
        let check = Op::Check { cond: Cond::ULt, throw: Throw::IndexOutOfRange };
        self.emit().fold(Inst::new(check, Type::Void, [index, length]));
        let wide = self.emit().convert(Conversion::ZeroExtend, Type::I64, index);
        let address = self.emit().fold(Inst::new(Op::Index { scale: 4, offset: 16 }, Type::ByRef, [array, wide]));
        self.function.place(address, 0, Flags::empty())
    }

    /// A call that may do anything.
    pub fn call(&mut self, args: &[Value]) {
        let mut call = Call::new(Callee::Method(jit_ee::MethodHandle(1)), CallFlags::empty());
        let argument = |index: usize| Argument { location: Location::Integer(index as u8), role: Role::Value };
        call.arguments.extend((0..args.len()).map(argument));
        self.emit().call(call, args, &[]);
    }

    pub fn new_block(&mut self) -> Block {
        self.function.new_block(self.function.blocks[self.block].region, 1.0)
    }

    pub fn end(&mut self, exit: Exit, operands: &[Value], targets: &[Block]) {
        self.function.blocks[self.block].set_exit(exit, operands, targets);
    }

    pub fn jump(&mut self, target: Block) {
        self.end(Exit::Jump, &[], &[target]);
        self.block = target;
    }

    pub fn finish(&mut self, result: Value) {
        self.function.results = [Location::Integer(0)].into_iter().collect();
        self.end(Exit::Return, &[result], &[]);
    }

    pub fn if_else(&mut self, condition: Value, yes: impl FnOnce(&mut Self), no: impl FnOnce(&mut Self)) {
        let [first, second, join] = [(); 3].map(|()| self.new_block());
        self.end(Exit::Branch, &[condition], &[first, second]);
        self.block = first;
        yes(self);
        self.jump(join);
        self.block = second;
        no(self);
        self.jump(join);
    }

    /// `for (i = first; test(i); i += step) body(i)`. Gives the header.
    pub fn count(
        &mut self,
        (first, step): (Value, i64),
        test: impl FnOnce(&mut Self, Value) -> Value,
        body: impl FnOnce(&mut Self, Value),
    ) -> Block {
        let counter = self.local(Type::I32);
        let [header, inside, after] = [(); 3].map(|()| self.new_block());
        self.set(counter, first);
        self.jump(header);
        let index = self.get(counter);
        let condition = test(self, index);
        self.end(Exit::Branch, &[condition], &[inside, after]);
        self.block = inside;
        body(self, index);
        let next = self.by(BinaryOp::Add, index, step);
        self.set(counter, next);
        self.jump(header);
        self.block = after;
        header
    }

    /// Verifies the function after each pass.
    pub fn run(&mut self, passes: &[&str]) {
        let options = Options { verify: true, ..Options::default() };
        for pass in passes {
            let mut session = Session::optimizing(&options, Target::named(TargetName::X64));
            run_pass(pass, &mut self.function, &mut session)
                .unwrap_or_else(|fault| panic!("{fault:?}\n{}", self.function));
        }
    }

    pub fn insts(&self) -> impl Iterator<Item = (Block, &Inst)> {
        let blocks = self.function.order.iter();
        blocks.flat_map(move |&block| {
            self.function.blocks[block].insts.iter().map(move |&value| (block, &self.function[value]))
        })
    }

    /// How many instructions have an operation whose printed form begins with `name`.
    pub fn tally(&self, name: &str) -> usize {
        self.insts().filter(|(_, inst)| format!("{:?}", inst.op).starts_with(name)).count()
    }

    pub fn exits(&self, exit: Exit) -> usize {
        self.function.order.iter().filter(|&&block| self.function.blocks[block].exit == exit).count()
    }

    /// What a function without loops or memory returns, found by folding it for these arguments.
    pub fn evaluate(mut self, arguments: &[i64]) -> Option<i64> {
        let parameters: Vec<_> = self.function.blocks[Block::ENTRY].insts.drain(..arguments.len()).collect();
        for (parameter, &argument) in parameters.into_iter().zip(arguments) {
            let constant = self.function.int(self.function[parameter].ty, argument);
            self.function.alias(parameter, constant);
        }
        self.run(&["numbering"]);
        let mut blocks = self.function.order.iter().map(|&block| &self.function.blocks[block]);
        self.function.as_int(blocks.find(|data| data.exit == Exit::Return)?.operands[0])
    }
}
