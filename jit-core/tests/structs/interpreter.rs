//! Runs the IR that the generator and the struct passes make, and records what the outside world would see.
//!
//! The frame starts out as garbage that depends on a salt, so a read of something never written shows as a difference.

use jit_core::ir::{
    BinaryOp, Block, CallId, Cond, Conversion, Exit, Flags, Function, Index, Inst, LayoutId, Local, LocalFlags,
    Location, Op, Role, Type, Value,
};

use jit_core::simd::{Intrinsic, Meaning};

use crate::generator::{HEAP, HEAP_BYTES, Random, STACK_STRUCT_SLOTS, data_bytes};

/// Each local has this much address space.
const LOCAL_SPACING: usize = 256;
const FRAME: usize = HEAP + HEAP_BYTES;

struct Exception;

pub struct Machine<'a> {
    function: &'a Function,
    /// Address 0 is null, then comes the heap, then the frame.
    memory: Vec<u8>,
    values: Vec<u128>,
    /// Supplies the results of calls, and decides which of them throw.
    world: Random,
    /// The layout of the stack struct that calls of this method take.
    stack_struct: LayoutId,
    seen: Vec<u128>,
}

pub fn run(function: &Function, stack_struct: LayoutId, input: u64, salt: u64) -> Vec<u128> {
    let mut garbage = Random(salt);
    let mut world = Random(input);
    let mut memory: Vec<u8> = (0..FRAME).map(|_| world.next() as u8).collect();
    for data in function.locals.iter() {
        let start = memory.len();
        memory.resize_with(start + LOCAL_SPACING, || garbage.next() as u8);
        if data.incoming.is_some() {
            memory[start..][..data.size as usize].fill_with(|| world.next() as u8);
        } else if data.flags.contains(LocalFlags::ZEROED) {
            memory[start..][..data.size as usize].fill(0);
        } else if let Some(layout) = data.layout {
            for &(offset, ty) in &function.layouts[layout].gc_slots {
                memory[start + offset as usize..][..ty.size() as usize].fill(0);
            }
        }
    }
    let values = vec![0; function.insts.len()];
    let mut machine = Machine { function, memory, values, world, stack_struct, seen: Vec::new() };
    let mut block = Some(Block::ENTRY);
    while let Some(current) = block {
        block = machine.run_block(current).unwrap_or_else(|Exception| {
            machine.seen.push(u128::MAX);
            function.regions[function.blocks[current].region].handlers().first().map(|handler| handler.entry)
        });
    }
    machine.seen
}

fn mask(ty: Type) -> u128 {
    u128::MAX >> (128 - ty.size() * 8)
}

fn extend(bits: u128, ty: Type) -> u128 {
    match ty {
        Type::I8 => (bits as i8 as u32).into(),
        Type::I16 => (bits as i16 as u32).into(),
        _ => bits & mask(ty),
    }
}

/// The intrinsics that take vectors apart and put them together.
fn lane_move(intrinsic: Intrinsic, arg: impl Fn(usize) -> u128) -> u128 {
    let ty = intrinsic.lane.ty();
    let immediate = u32::from(intrinsic.immediate);
    let with_lane = |index: u32| {
        let shift = index * ty.size() * 8;
        arg(0) & !(mask(ty) << shift) | (arg(1) & mask(ty)) << shift
    };
    match (intrinsic.meaning(), intrinsic.row().name) {
        (Some(Meaning::Reinterpret | Meaning::FromScalar), _) | (_, "ConvertToUInt64") => arg(0),
        (Some(Meaning::GetLane), _) => extend(arg(0) >> (immediate * ty.size() * 8), ty),
        (Some(Meaning::SetLane), _) => with_lane(immediate),
        (_, "Insert") => with_lane(immediate >> 4),
        (_, "MoveScalar") => with_lane(0),
        (_, "UnpackLow") if ty == Type::F64 => with_lane(1),
        _ => panic!("{intrinsic:?} is not interpreted"),
    }
}

fn address_of(local: Local, offset: i32) -> usize {
    FRAME + local.index() * LOCAL_SPACING + offset as usize
}

impl Machine<'_> {
    fn run_block(&mut self, block: Block) -> Result<Option<Block>, Exception> {
        let data = &self.function.blocks[block];
        for &value in &data.insts {
            let result = self.execute(value)?;
            let ty = self.function[value].ty;
            self.values[value.index()] = if ty == Type::Void { 0 } else { result & mask(ty) };
        }
        let edge = match data.exit {
            Exit::Jump => &data.edges[0],
            Exit::Branch => &data.edges[usize::from(self.get(data.operands[0]) == 0)],
            Exit::CatchReturn(resume) => return Ok(Some(resume)),
            _ => return Ok(None),
        };
        for (&param, &arg) in self.function.blocks[edge.target].params.iter().zip(&edge.args) {
            self.values[param.index()] = self.get(arg);
        }
        Ok(Some(edge.target))
    }

    fn get(&self, value: Value) -> u128 {
        let inst = &self.function[value];
        match inst.op {
            Op::Int(number) => number as u128 & mask(inst.ty),
            Op::Float(bits) => bits.into(),
            Op::Vector(id) => u128::from_le_bytes(*self.function.vectors[id].first_chunk().unwrap()),
            Op::LocalAddress { local, offset } => address_of(local, offset) as u128,
            _ => self.values[value.index()],
        }
    }

    fn load(&self, address: usize, ty: Type) -> u128 {
        extend(u128::from_le_bytes(*self.memory[address..].first_chunk().unwrap()), ty)
    }

    fn store(&mut self, address: usize, ty: Type, bits: u128) -> u128 {
        let size = ty.size() as usize;
        self.memory[address..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        0
    }

    fn dereference(&self, inst: &Inst, operand: usize, offset: i32, check: Flags) -> Result<usize, Exception> {
        match self.get(inst.arg(operand)) as usize {
            0 if inst.flags.contains(check) => Err(Exception),
            0 => panic!("{:?} uses null unchecked", inst.op),
            address => Ok(address + offset as usize),
        }
    }

    fn execute(&mut self, value: Value) -> Result<u128, Exception> {
        let inst = &self.function[value];
        let size = |layout: LayoutId| self.function.layouts[layout].size as usize;
        Ok(match inst.op {
            Op::Param(_) => HEAP as u128,
            Op::LoadLocal { local, offset, ty } => self.load(address_of(local, offset), ty),
            Op::StoreLocal { local, offset, ty } => self.store(address_of(local, offset), ty, self.get(inst.arg(0))),
            Op::Load { offset, ty } => self.load(self.dereference(inst, 0, offset, Flags::MAY_FAULT)?, ty),
            Op::Store { offset, ty } => {
                self.store(self.dereference(inst, 0, offset, Flags::MAY_FAULT)?, ty, self.get(inst.arg(1)))
            }
            Op::NullCheck if self.get(inst.arg(0)) == 0 => return Err(Exception),
            Op::NullCheck | Op::Nop => 0,
            Op::Copy { layout, destination_offset, source_offset } => {
                let from = self.dereference(inst, 1, source_offset, Flags::SOURCE_MAY_FAULT)?;
                let to = self.dereference(inst, 0, destination_offset, Flags::MAY_FAULT)?;
                self.memory.copy_within(from..from + size(layout), to);
                0
            }
            Op::Zero { layout, offset } => {
                let to = self.dereference(inst, 0, offset, Flags::MAY_FAULT)?;
                self.memory[to..][..size(layout)].fill(0);
                0
            }
            Op::Call(call) => self.call(value, call)?,
            _ => self.compute(value),
        })
    }

    fn compute(&self, value: Value) -> u128 {
        let inst = &self.function[value];
        let arg = |index| self.get(self.function.args(value)[index]);
        let bits = u128::from(inst.ty.size() * 8);
        match inst.op {
            Op::Binary(BinaryOp::Add) => arg(0) + arg(1),
            Op::Binary(BinaryOp::And) => arg(0) & arg(1),
            Op::Binary(BinaryOp::Or) => arg(0) | arg(1),
            Op::Binary(BinaryOp::Shl) => arg(0) << (arg(1) % bits),
            Op::Binary(BinaryOp::UShr) => arg(0) >> (arg(1) % bits),
            Op::Binary(BinaryOp::RotateLeft) => arg(0) << (arg(1) % bits) | arg(0) >> (bits - arg(1) % bits),
            Op::Compare(Cond::Eq) => (arg(0) == arg(1)).into(),
            Op::Convert(Conversion::Normalize(ty)) => extend(arg(0), ty),
            Op::Convert(Conversion::ZeroExtend | Conversion::Truncate | Conversion::Bits) => arg(0),
            Op::Intrinsic(intrinsic) => lane_move(intrinsic, arg),
            op => panic!("{op:?} is not interpreted"),
        }
    }

    /// Notes every argument, uses those that are addresses, and then throws or gives a result.
    fn call(&mut self, value: Value, call: CallId) -> Result<u128, Exception> {
        let function = self.function;
        let mut stack = [0; STACK_STRUCT_SLOTS];
        let mut buffer = None;
        for (argument, &operand) in function.calls[call].arguments.iter().zip(function.args(value)) {
            let bits = self.get(operand);
            let ty = function[operand].ty;
            match (argument.role, argument.location) {
                (Role::ReturnBuffer(layout), _) => {
                    buffer = Some((bits as usize, function.layouts[layout].size as usize))
                }
                (Role::StackStruct(layout), _) => {
                    let size = function.layouts[layout].size as usize;
                    stack[..size].copy_from_slice(&self.memory[bits as usize..][..size]);
                }
                (_, Location::Stack(offset)) => {
                    stack[offset as usize..][..ty.size() as usize]
                        .copy_from_slice(&bits.to_le_bytes()[..ty.size() as usize]);
                }
                // This location stands for a pointer that the callee keeps: it reads and changes a byte there.
                (_, Location::StubContext) => {
                    self.seen.push(self.memory[bits as usize].into());
                    self.memory[bits as usize] ^= 0x55;
                }
                _ => self.seen.push(bits),
            }
        }
        if function.calls[call].stack_bytes > 0 {
            let data = data_bytes(&function.layouts[self.stack_struct]);
            self.seen.extend(data.map(|offset| u128::from(stack[offset as usize])));
        }
        if self.world.below(24) == 0 {
            return Err(Exception);
        }
        if let Some((address, size)) = buffer {
            self.memory[address..][..size].fill_with(|| self.world.next() as u8);
        }
        Ok(u128::from(self.world.next()) << 64 | u128::from(self.world.next()))
    }
}
