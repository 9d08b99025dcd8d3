//! The managed calling convention: where a signature's values travel, and what a callee must leave as it was.

use std::ops::Range;

use jit_ee::Address;

use crate::verify::machine::{Machine, Piece, Registers};
use crate::verify::recording::shapes::{Kind, Layout, POINTER_SIZE, Signature};
use crate::verify::sandbox::{Memory, RETURN_ADDRESS, STACK};

const VECTOR_ARGUMENTS: usize = 8;
const STACK_ALIGNMENT: u64 = 16;
/// The top of the stack is the caller's frame. Its lower half takes the stack arguments; its upper half, the return
/// buffer and the copies of large structs.
const CALLER_FRAME: usize = 8 << 10;
/// How much of the stack below that is filled with noise.
pub const NOISY_STACK: usize = 8 << 10;

pub const LOST_REGISTERS: &str = "returned without restoring its caller's registers";

/// What fills the registers and the memory that a method is not meant to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Noise(pub u8);

impl Noise {
    pub const USUAL: Self = Self(0xCD);
    pub const OTHER: Self = Self(0x32);

    /// Differs from register to register, and is not an address.
    pub fn register(self, number: usize) -> u64 {
        u64::from_le_bytes([self.0; 8]) ^ number as u64
    }

    pub fn vector(self, number: usize) -> u128 {
        u128::from(self.register(number)) * (1 << 64 | 1)
    }

    /// Whether a value of `size` bytes looks like what some register or some memory was filled with.
    pub fn is_in(self, bits: u64, size: usize) -> bool {
        let difference = (bits ^ self.register(0)) << (64 - 8 * size) >> (64 - 8 * size);
        difference < if size == 1 { 1 } else { 32 }
    }
}

/// Where the bytes of a value are when a call starts or ends.
pub enum Place {
    /// Each piece, with its register.
    Registers(Vec<(Piece, usize)>),
    /// At this offset among the stack arguments.
    Stack(u64),
}

impl Place {
    /// `stack` is the address of the first stack argument.
    pub fn read(&self, size: usize, registers: &Registers, stack: Address, memory: &Memory) -> Option<Vec<u8>> {
        let pieces = match self {
            Self::Registers(pieces) => pieces,
            Self::Stack(offset) => return memory.read(stack + offset, size).map(<[u8]>::to_vec),
        };
        let mut bytes = vec![0; size];
        for &(piece, register) in pieces {
            let value = if piece.is_vector { registers.vectors[register] } else { registers.general[register].into() };
            let place = bytes.iter_mut().skip(piece.offset).take(piece.size);
            place.zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value);
        }
        Some(bytes)
    }

    pub fn read_word(&self, registers: &Registers, stack: Address, memory: &Memory) -> Option<u64> {
        self.read(POINTER_SIZE, registers, stack, memory)?.try_into().ok().map(u64::from_le_bytes)
    }

    /// The rest of each register keeps its noise, as the convention allows.
    pub fn write(&self, bytes: &[u8], registers: &mut Registers, stack: Address, memory: &mut Memory) -> Option<()> {
        let pieces = match self {
            Self::Registers(pieces) => pieces,
            Self::Stack(offset) => return memory.write(stack + offset, bytes),
        };
        for &(piece, register) in pieces {
            let old = if piece.is_vector { registers.vectors[register] } else { registers.general[register].into() };
            let mut value = old.to_le_bytes();
            value.iter_mut().zip(bytes.iter().skip(piece.offset).take(piece.size)).for_each(|(old, new)| *old = *new);
            if piece.is_vector {
                registers.vectors[register] = u128::from_le_bytes(value);
            } else {
                registers.general[register] = u128::from_le_bytes(value) as u64;
            }
        }
        Some(())
    }
}

pub enum Passing {
    Value(Place),
    /// The place holds the address of a copy, or of the buffer for a result.
    Address(Place),
}

/// Where each value of a signature travels.
pub struct Placement {
    /// For `this`, if there is one, and for each parameter.
    pub arguments: Vec<Passing>,
    pub generic_context: Option<Place>,
    pub result: Option<Passing>,
    stack_size: u64,
}

impl Placement {
    pub fn of(machine: &dyn Machine, signature: &Signature) -> Self {
        let mut cursor = Cursor { machine, general: 0, vectors: 0, stack: 0 };
        let this = signature.this.as_ref().map(|this| cursor.argument(this));
        let result = signature.result.as_ref().map(|result| cursor.result(result));
        let generic_context = signature.has_generic_context.then(|| cursor.address());
        let parameters = signature.parameters.iter().map(|parameter| cursor.argument(parameter));
        let arguments = this.into_iter().chain(parameters).collect();
        Self { arguments, generic_context, result, stack_size: cursor.stack }
    }
}

/// The registers and the stack that earlier arguments have taken.
struct Cursor<'a> {
    machine: &'a dyn Machine,
    general: usize,
    vectors: usize,
    stack: u64,
}

impl Cursor<'_> {
    const ADDRESS: Piece = Piece { offset: 0, size: POINTER_SIZE, is_vector: false };

    fn pieces(&self, layout: &Layout) -> Vec<Piece> {
        if layout.is_struct {
            return self.machine.pieces(layout);
        }
        vec![Piece { offset: 0, size: widened_size(layout), is_vector: layout.leaves[0].kind == Kind::Float }]
    }

    fn argument(&mut self, layout: &Layout) -> Passing {
        let pieces = self.pieces(layout);
        if pieces.is_empty() && self.machine.convention().copies_large_structs {
            return Passing::Address(self.address());
        }
        Passing::Value(self.place(pieces, layout.size))
    }

    fn result(&mut self, layout: &Layout) -> Passing {
        let convention = self.machine.convention();
        let pieces = self.pieces(layout);
        match convention.return_buffer {
            _ if !pieces.is_empty() => Passing::Value(assign(pieces, &convention.results, &mut 0, &mut 0)),
            Some(register) => Passing::Address(Place::Registers(vec![(Self::ADDRESS, register)])),
            None => Passing::Address(self.address()),
        }
    }

    fn address(&mut self) -> Place {
        self.place(vec![Self::ADDRESS], POINTER_SIZE)
    }

    fn place(&mut self, pieces: Vec<Piece>, size: usize) -> Place {
        let convention = self.machine.convention();
        let vectors = pieces.iter().filter(|piece| piece.is_vector).count();
        let fits = self.vectors + vectors <= VECTOR_ARGUMENTS
            && self.general + pieces.len() - vectors <= convention.arguments.len();
        if fits && !pieces.is_empty() {
            return assign(pieces, convention.arguments, &mut self.general, &mut self.vectors);
        }
        match (convention.fills_gaps, vectors) {
            (true, _) => {}
            (false, 0) => self.general = convention.arguments.len(),
            (false, _) => self.vectors = VECTOR_ARGUMENTS,
        }
        let offset = self.stack;
        self.stack += size.next_multiple_of(POINTER_SIZE) as u64;
        Place::Stack(offset)
    }
}

/// Gives each piece the next register of its kind, and counts it as taken.
fn assign(pieces: Vec<Piece>, general_registers: &[usize], general: &mut usize, vectors: &mut usize) -> Place {
    let next = |piece: Piece| {
        let taken = if piece.is_vector { &mut *vectors } else { &mut *general };
        let number = std::mem::replace(taken, *taken + 1);
        (piece, if piece.is_vector { number } else { general_registers[number] })
    };
    Place::Registers(pieces.into_iter().map(next).collect())
}

/// Our call of the method under test.
pub struct RootCall {
    placement: Placement,
    noise: Noise,
    pub registers: Registers,
    /// The parts of the caller's frame that are the callee's to write.
    pub stack_arguments: Range<Address>,
    /// The references in these are the caller's to report.
    pub buffers: Range<Address>,
    return_buffer: Option<Address>,
}

impl RootCall {
    /// Sets up the stack and the registers. Nothing if the arguments are too large.
    pub fn prepare(
        machine: &dyn Machine,
        signature: &Signature,
        arguments: &[Vec<u8>],
        generic_context: Address,
        noise: Noise,
        memory: &mut Memory,
    ) -> Option<Self> {
        let sp = STACK.addresses().end - CALLER_FRAME as u64;
        let middle = sp + CALLER_FRAME as u64 / 2;
        memory.writable(sp - NOISY_STACK as u64, NOISY_STACK + CALLER_FRAME)?.fill(noise.0);
        let general = std::array::from_fn(|number| noise.register(number));
        let vectors = std::array::from_fn(|number| noise.vector(number));
        let mut registers = Registers { general, vectors, sp, pc: 0 };
        let placement = Placement::of(machine, signature);

        let mut buffers = middle..middle;
        let mut pass = |passing: &Passing, bytes: &[u8]| match passing {
            Passing::Value(place) => place.write(bytes, &mut registers, sp, memory).map(|()| None),
            Passing::Address(place) => {
                let address = buffers.end.next_multiple_of(STACK_ALIGNMENT);
                buffers.end = address + bytes.len().next_multiple_of(POINTER_SIZE) as u64;
                memory.write(address, bytes)?;
                place.write(&address.to_le_bytes(), &mut registers, sp, memory).map(|()| Some(address))
            }
        };
        let layouts = signature.this.iter().chain(&signature.parameters);
        for ((passing, layout), bytes) in placement.arguments.iter().zip(layouts).zip(arguments) {
            pass(passing, &widened(layout, bytes))?;
        }
        let return_buffer = match (&placement.result, &signature.result) {
            (Some(buffer @ Passing::Address(_)), Some(result)) => pass(buffer, &vec![0; result.size])?,
            _ => None,
        };
        if let Some(place) = &placement.generic_context {
            place.write(&generic_context.to_le_bytes(), &mut registers, sp, memory)?;
        }
        push_return_address(machine, RETURN_ADDRESS, &mut registers, memory)?;
        let stack_arguments = sp..sp + placement.stack_size;
        (stack_arguments.end <= middle).then_some(Self {
            placement,
            noise,
            registers,
            stack_arguments,
            buffers,
            return_buffer,
        })
    }

    /// The bytes of the result, or the rule of the convention that the method broke.
    pub fn finish(
        &self,
        machine: &dyn Machine,
        result: Option<&Layout>,
        after: &Registers,
        memory: &Memory,
    ) -> Result<Vec<u8>, &'static str> {
        if !preserves(machine, &self.registers, after) || after.sp != self.stack_arguments.start {
            return Err(LOST_REGISTERS);
        }
        let untouched = |range: Range<Address>| {
            let bytes = memory.read(range.start, (range.end - range.start) as usize).unwrap_or_default();
            bytes.chunks(1024).all(|piece| *piece == [self.noise.0; 1024][..piece.len()])
        };
        if !untouched(self.stack_arguments.end..self.buffers.start)
            || !untouched(self.buffers.end..STACK.addresses().end)
        {
            return Err("wrote into its caller's frame");
        }
        let (Some(layout), Some(passing)) = (result, &self.placement.result) else { return Ok(Vec::new()) };
        let bytes = match passing {
            Passing::Value(place) => place.read(widened_size(layout), after, after.sp, memory),
            Passing::Address(_) => {
                self.return_buffer.and_then(|buffer| Some(memory.read(buffer, layout.size)?.to_vec()))
            }
        };
        // Callers rely on a small integer having been extended.
        let is_extended = |bytes: &Vec<u8>| *bytes == widened(layout, &bytes[..layout.size]);
        bytes.filter(is_extended).ok_or("returned a small integer that is not extended to 32 bits")
    }
}

/// Whether the registers that a callee must preserve are as they were.
pub fn preserves(machine: &dyn Machine, before: &Registers, after: &Registers) -> bool {
    let convention = machine.convention();
    let mut vectors = convention.preserved_vectors.clone();
    convention.preserved.iter().all(|&register| after.general[register] == before.general[register])
        && vectors.all(|register| after.vectors[register] as u64 == before.vectors[register] as u64)
}

/// Does what a call instruction does before it jumps.
pub fn push_return_address(
    machine: &dyn Machine,
    address: Address,
    registers: &mut Registers,
    memory: &mut Memory,
) -> Option<()> {
    match machine.convention().link {
        Some(register) => registers.general[register] = address,
        None => {
            registers.sp = registers.sp.wrapping_sub(POINTER_SIZE as u64);
            memory.set_word(registers.sp, address)?;
        }
    }
    Some(())
}

/// Undoes that, at the start of a callee.
pub fn pop_return_address(machine: &dyn Machine, registers: &mut Registers, memory: &Memory) -> Option<Address> {
    match machine.convention().link {
        Some(register) => Some(registers.general[register]),
        None => memory.word(registers.sp).inspect(|_| registers.sp += POINTER_SIZE as u64),
    }
}

fn widened_size(layout: &Layout) -> usize {
    if layout.is_struct { layout.size } else { layout.size.max(size_of::<i32>()) }
}

/// An integer smaller than 32 bits, extended to them. Anything else stays as it is.
pub fn widened(layout: &Layout, bytes: &[u8]) -> Vec<u8> {
    let is_signed = !layout.is_struct && layout.leaves[0].kind == Kind::Signed;
    let is_negative = is_signed && bytes.last().is_some_and(|top| top.cast_signed() < 0);
    let mut bytes = bytes.to_vec();
    bytes.resize(widened_size(layout), if is_negative { u8::MAX } else { 0 });
    bytes
}
