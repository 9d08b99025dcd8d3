//! Calling a method by the managed convention, and checking that it kept the convention when it returns.

use std::ops::Range;

use jit_ee::Address;

use super::machine::{Machine, Piece, Registers};
use super::sandbox::{Memory, RETURN_ADDRESS, RUNTIME_DATA, STACK};
use super::shapes::{Kind, Layout, POINTER_SIZE, Signature};

const VECTOR_ARGUMENTS: usize = 8;
const STACK_ALIGNMENT: u64 = 16;
/// The top of the stack is the caller's frame. Its lower half takes the stack arguments; its upper half, the return
/// buffer and the copies of large structs.
const CALLER_FRAME: usize = 8 << 10;
/// How much of the stack below that is filled with noise.
const NOISY_STACK: usize = 8 << 10;

/// What fills the registers and the stack that a method is not meant to read.
#[derive(Clone, Copy)]
pub struct Noise(pub u8);

impl Noise {
    pub const USUAL: Self = Self(0xCD);
    pub const OTHER: Self = Self(0x32);

    /// Differs from register to register, and is not an address.
    pub fn register(self, number: usize) -> u64 {
        u64::from_le_bytes([self.0; 8]) ^ number as u64
    }
}

pub struct Call<'a> {
    machine: &'a dyn Machine,
    result: Option<&'a Layout>,
    noise: Noise,
    pub registers: Registers,
    general: usize,
    vectors: usize,
    /// The parts of the caller's frame that are the callee's to write.
    stack_arguments: Range<Address>,
    buffers: Range<Address>,
    return_buffer: Option<Address>,
}

impl<'a> Call<'a> {
    /// Sets up the stack and the registers. Nothing if the arguments are too large.
    pub fn prepare(
        machine: &'a dyn Machine,
        signature: &'a Signature,
        arguments: &[Vec<u8>],
        noise: Noise,
        memory: &mut Memory,
    ) -> Option<Self> {
        let convention = machine.convention();
        let sp = STACK.addresses().end - CALLER_FRAME as u64;
        memory.writable(sp - NOISY_STACK as u64, NOISY_STACK + CALLER_FRAME)?.fill(noise.0);
        let general = std::array::from_fn(|number| noise.register(number));
        let vectors = std::array::from_fn(|number| u128::from(noise.register(number)) * (1 << 64 | 1));
        let middle = sp + CALLER_FRAME as u64 / 2;
        let mut call = Self {
            machine,
            result: signature.result.as_ref(),
            noise,
            registers: Registers { general, vectors, sp, pc: 0 },
            general: 0,
            vectors: 0,
            stack_arguments: sp..sp,
            buffers: middle..middle,
            return_buffer: None,
        };

        let mut arguments = signature.this.iter().chain(&signature.parameters).zip(arguments);
        if signature.this.is_some() {
            let (layout, bytes) = arguments.next()?;
            call.pass(layout, bytes, memory)?;
        }
        if let Some(result) = call.result.filter(|result| call.pieces(result).is_empty()) {
            let buffer = call.buffer(&vec![0; result.size], memory)?;
            call.return_buffer = Some(buffer);
            match convention.return_buffer {
                Some(register) => call.registers.general[register] = buffer,
                None => call.pass_address(buffer, memory)?,
            }
        }
        if signature.has_generic_context {
            call.pass_address(RUNTIME_DATA, memory)?;
        }
        for (layout, bytes) in arguments {
            call.pass(layout, bytes, memory)?;
        }
        match convention.link {
            Some(register) => call.registers.general[register] = RETURN_ADDRESS,
            None => {
                call.registers.sp -= POINTER_SIZE as u64;
                memory.set_word(call.registers.sp, RETURN_ADDRESS)?;
            }
        }
        (call.stack_arguments.end <= middle).then_some(call)
    }

    fn pieces(&self, layout: &Layout) -> Vec<Piece> {
        if layout.is_struct {
            return self.machine.pieces(layout);
        }
        vec![Piece {
            offset: 0,
            size: layout.size.max(size_of::<i32>()),
            is_vector: layout.leaves[0].kind == Kind::Float,
        }]
    }

    fn buffer(&mut self, bytes: &[u8], memory: &mut Memory) -> Option<Address> {
        let address = self.buffers.end.next_multiple_of(STACK_ALIGNMENT);
        self.buffers.end = address + bytes.len().next_multiple_of(POINTER_SIZE) as u64;
        memory.write(address, bytes).map(|()| address)
    }

    fn pass_address(&mut self, address: Address, memory: &mut Memory) -> Option<()> {
        self.pass(&Layout::scalar(POINTER_SIZE, Kind::Unsigned), &address.to_le_bytes(), memory)
    }

    fn pass(&mut self, layout: &Layout, bytes: &[u8], memory: &mut Memory) -> Option<()> {
        let (convention, pieces) = (self.machine.convention(), self.pieces(layout));
        if pieces.is_empty() && convention.copies_large_structs {
            let copy = self.buffer(bytes, memory)?;
            return self.pass_address(copy, memory);
        }
        let bytes = widened(layout, bytes);
        let vectors = pieces.iter().filter(|piece| piece.is_vector).count();
        let fits = self.vectors + vectors <= VECTOR_ARGUMENTS
            && self.general + pieces.len() - vectors <= convention.arguments.len();
        if fits && !pieces.is_empty() {
            return pieces.iter().try_for_each(|piece| self.pass_piece(piece, &bytes));
        }
        match (convention.fills_gaps, vectors) {
            (true, _) => {}
            (false, 0) => self.general = convention.arguments.len(),
            (false, _) => self.vectors = VECTOR_ARGUMENTS,
        }
        memory.write(self.stack_arguments.end, &bytes)?;
        self.stack_arguments.end += bytes.len().next_multiple_of(POINTER_SIZE) as u64;
        Some(())
    }

    /// The rest of the register is noise, as the convention allows.
    fn pass_piece(&mut self, piece: &Piece, bytes: &[u8]) -> Option<()> {
        let mut register = [self.noise.0; size_of::<u128>()];
        register.get_mut(..piece.size)?.copy_from_slice(bytes.get(piece.offset..piece.offset + piece.size)?);
        let value = u128::from_le_bytes(register);
        if piece.is_vector {
            self.registers.vectors[self.vectors] = value;
            self.vectors += 1;
        } else {
            self.registers.general[self.machine.convention().arguments[self.general]] = value as u64;
            self.general += 1;
        }
        Some(())
    }

    /// The bytes of the result, or the rule of the convention that the method broke.
    pub fn finish(&self, after: &Registers, memory: &Memory) -> Result<Vec<u8>, &'static str> {
        let (convention, before) = (self.machine.convention(), &self.registers);
        let general_kept =
            convention.preserved.iter().all(|&register| after.general[register] == before.general[register]);
        let vectors_kept = convention
            .preserved_vectors
            .clone()
            .all(|register| after.vectors[register] as u64 == before.vectors[register] as u64);
        if !general_kept || !vectors_kept || after.sp != self.stack_arguments.start {
            return Err("returned without restoring its caller's registers");
        }
        let untouched = |range: Range<Address>| {
            let bytes = memory.read(range.start, (range.end - range.start) as usize).unwrap_or_default();
            bytes.iter().fold(0, |changed, byte| changed | byte ^ self.noise.0) == 0
        };
        if !untouched(self.stack_arguments.end..self.buffers.start)
            || !untouched(self.buffers.end..STACK.addresses().end)
        {
            return Err("wrote into its caller's frame");
        }
        let Some(layout) = self.result else { return Ok(Vec::new()) };
        if let Some(buffer) = self.return_buffer {
            return Ok(memory.read(buffer, layout.size).unwrap_or_default().to_vec());
        }
        let mut bytes = vec![0; layout.size.max(size_of::<i32>())];
        let mut general = convention.results.iter().map(|&register| u128::from(after.general[register]));
        let mut vectors = after.vectors.iter().copied();
        for piece in self.pieces(layout) {
            let register =
                if piece.is_vector { vectors.next() } else { general.next() }.unwrap_or_default().to_le_bytes();
            bytes.iter_mut().skip(piece.offset).zip(register).take(piece.size).for_each(|(byte, value)| *byte = value);
        }
        // Callers rely on a small integer having been extended.
        if !layout.is_struct && bytes != widened(layout, &bytes[..layout.size]) {
            return Err("returned a small integer that is not extended to 32 bits");
        }
        Ok(bytes)
    }
}

/// An integer smaller than 32 bits, extended to them. Anything else stays as it is.
fn widened(layout: &Layout, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if !layout.is_struct && bytes.len() < size_of::<i32>() {
        let is_negative =
            layout.leaves[0].kind == Kind::Signed && bytes.last().is_some_and(|top| top.cast_signed() < 0);
        bytes.resize(size_of::<i32>(), if is_negative { u8::MAX } else { 0 });
    }
    bytes
}
