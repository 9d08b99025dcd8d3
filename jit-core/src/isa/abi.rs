//! The managed calling conventions: where each argument and result travels.

use arrayvec::ArrayVec;
use jit_ee::{ClassHandle, JitInfo};

use super::Architecture;
use crate::ir::{Layout, Location, Type};

/// One register's worth of a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    /// The bytes of the struct that it holds, which may be fewer than `ty` has.
    pub size: u32,
    pub ty: Type,
}

impl Piece {
    pub fn integer(layout: &Layout, offset: u32, size: u32) -> Self {
        let plain = Type::integer_of_size(size.next_power_of_two()).unwrap_or(Type::I64);
        Self { offset, size, ty: layout.gc_slot_at(offset).unwrap_or(plain) }
    }

    /// Whether an access of its type would run past the end of the struct.
    pub fn overhangs(self) -> bool {
        self.ty.size() > self.size
    }
}

/// Empty for a struct that never travels in registers.
pub type Pieces = ArrayVec<Piece, MOST_PIECES>;
pub const MOST_PIECES: usize = 4;

/// In place of a local's offset among the stack arguments: the word that holds the method's own return address.
pub const RETURN_ADDRESS_SLOT: u32 = u32::MAX;

/// The rules of one architecture's managed calling convention.
pub struct Convention {
    pub integer_registers: u8,
    pub float_registers: u8,
    pub return_buffer: ReturnBuffer,
    /// How a struct travels that has no [`Pieces`].
    pub large_structs: LargeStructs,
    /// Whether a struct that does not fit the remaining registers closes their class to later arguments.
    pub overflow_closes_class: bool,
    /// Whether [`Self::pieces`] reads the fields of the layout.
    pub classifies_by_fields: bool,
    /// How a struct is split over registers.
    pub pieces: fn(JitInfo, ClassHandle, &Layout) -> Pieces,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReturnBuffer {
    /// It is an ordinary argument, and the callee hands it back as its result.
    ArgumentAndResult,
    OwnRegister,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LargeStructs {
    OnStack,
    ByReference,
}

pub enum StructPassing {
    /// One location for each piece.
    Registers(ArrayVec<Location, MOST_PIECES>),
    /// Whole, at this offset among the stack arguments.
    Stack(u32),
    /// As the address of a copy.
    Reference(Location),
}

/// Hands out locations to the arguments, or the results, of one call, in order.
pub struct Assigner {
    convention: &'static Convention,
    integers: u8,
    floats: u8,
    stack_bytes: u32,
}

impl Assigner {
    pub fn new(architecture: Architecture) -> Self {
        Self { convention: &architecture.describe().convention, integers: 0, floats: 0, stack_bytes: 0 }
    }

    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes
    }

    #[inline]
    pub fn scalar(&mut self, ty: Type) -> Location {
        if ty.is_integer() && self.integers < self.convention.integer_registers {
            self.integers += 1;
            Location::Integer(self.integers - 1)
        } else if !ty.is_integer() && self.floats < self.convention.float_registers {
            self.floats += 1;
            Location::Float(self.floats - 1)
        } else {
            Location::Stack(self.stack(ty.size()))
        }
    }

    pub fn return_buffer(&mut self) -> Location {
        match self.convention.return_buffer {
            ReturnBuffer::ArgumentAndResult => self.scalar(Type::I64),
            ReturnBuffer::OwnRegister => Location::ReturnBuffer,
        }
    }

    pub fn aggregate(&mut self, size: u32, pieces: &[Piece]) -> StructPassing {
        if pieces.is_empty() {
            return match self.convention.large_structs {
                LargeStructs::ByReference => StructPassing::Reference(self.scalar(Type::I64)),
                LargeStructs::OnStack => StructPassing::Stack(self.stack(size)),
            };
        }
        let integers = pieces.iter().filter(|piece| piece.ty.is_integer()).count() as u8;
        let floats = pieces.len() as u8 - integers;
        if self.integers + integers <= self.convention.integer_registers
            && self.floats + floats <= self.convention.float_registers
        {
            return StructPassing::Registers(pieces.iter().map(|piece| self.scalar(piece.ty)).collect());
        }
        if self.convention.overflow_closes_class {
            match floats {
                0 => self.integers = self.convention.integer_registers,
                _ => self.floats = self.convention.float_registers,
            }
        }
        StructPassing::Stack(self.stack(size))
    }

    fn stack(&mut self, size: u32) -> u32 {
        let offset = self.stack_bytes;
        self.stack_bytes += size.next_multiple_of(Type::POINTER_SIZE);
        offset
    }
}

/// Whether a method hands its return buffer's address back as its result.
pub fn returns_buffer_address(architecture: Architecture) -> bool {
    architecture.describe().convention.return_buffer == ReturnBuffer::ArgumentAndResult
}
