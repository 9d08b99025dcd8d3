//! The managed calling conventions: where each argument and result travels.

use arrayvec::ArrayVec;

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

const ARM64_LARGEST_IN_GENERAL_REGISTERS: u32 = 16;
const ARM64_MOST_AGGREGATE_MEMBERS: u32 = 4;

/// How arm64 splits a struct over registers. On x64 the runtime classifies structs itself.
pub fn arm64_pieces(layout: &Layout) -> Pieces {
    if let Some(ty) = homogeneous_member(layout) {
        let size = ty.size();
        return (0..layout.size / size).map(|index| Piece { offset: index * size, size, ty }).collect();
    }
    if layout.size > ARM64_LARGEST_IN_GENERAL_REGISTERS {
        return Pieces::new();
    }
    let piece = |offset| Piece::integer(layout, offset, (layout.size - offset).min(Type::POINTER_SIZE));
    (0..layout.size).step_by(Type::POINTER_SIZE as usize).map(piece).collect()
}

/// The member type of an aggregate made of up to four floats or short vectors of one type, with no gaps.
fn homogeneous_member(layout: &Layout) -> Option<Type> {
    let mut leaves = layout.nodes.iter().filter(|node| node.ty != Type::Void);
    let ty = leaves.clone().next()?.ty;
    let count = layout.size / ty.size();
    let eligible = ty.is_float() || matches!(ty, Type::V64 | Type::V128);
    let covered = |index| leaves.clone().any(|leaf| leaf.offset == index * ty.size());
    let dense =
        layout.size.is_multiple_of(ty.size()) && count <= ARM64_MOST_AGGREGATE_MEMBERS && (0..count).all(covered);
    (eligible && dense && leaves.all(|leaf| leaf.ty == ty && leaf.offset.is_multiple_of(ty.size()))).then_some(ty)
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
    architecture: Architecture,
    integers: u8,
    floats: u8,
    stack_bytes: u32,
}

impl Assigner {
    const FLOAT_REGISTERS: u8 = 8;

    pub fn new(architecture: Architecture) -> Self {
        Self { architecture, integers: 0, floats: 0, stack_bytes: 0 }
    }

    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes
    }

    fn integer_registers(&self) -> u8 {
        match self.architecture {
            Architecture::X64 => 6,
            Architecture::Arm64 => 8,
        }
    }

    #[inline]
    pub fn scalar(&mut self, ty: Type) -> Location {
        if ty.is_integer() && self.integers < self.integer_registers() {
            self.integers += 1;
            Location::Integer(self.integers - 1)
        } else if !ty.is_integer() && self.floats < Self::FLOAT_REGISTERS {
            self.floats += 1;
            Location::Float(self.floats - 1)
        } else {
            Location::Stack(self.stack(ty.size()))
        }
    }

    pub fn return_buffer(&mut self) -> Location {
        match self.architecture {
            Architecture::X64 => self.scalar(Type::I64),
            Architecture::Arm64 => Location::ReturnBuffer,
        }
    }

    pub fn aggregate(&mut self, size: u32, pieces: &[Piece]) -> StructPassing {
        let arm64 = self.architecture == Architecture::Arm64;
        if pieces.is_empty() {
            return if arm64 {
                StructPassing::Reference(self.scalar(Type::I64))
            } else {
                StructPassing::Stack(self.stack(size))
            };
        }
        let integers = pieces.iter().filter(|piece| piece.ty.is_integer()).count() as u8;
        let floats = pieces.len() as u8 - integers;
        if self.integers + integers <= self.integer_registers() && self.floats + floats <= Self::FLOAT_REGISTERS {
            return StructPassing::Registers(pieces.iter().map(|piece| self.scalar(piece.ty)).collect());
        }
        // On arm64 a struct that does not fit closes its register class to later arguments.
        match (arm64, floats) {
            (false, _) => {}
            (true, 0) => self.integers = self.integer_registers(),
            (true, _) => self.floats = Self::FLOAT_REGISTERS,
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
    architecture == Architecture::X64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::LayoutNode;

    fn layout_of(fields: &[Type]) -> Layout {
        let mut layout = Layout::default();
        for &ty in fields {
            let (offset, size) = (layout.size, ty.size());
            layout.nodes.push(LayoutNode { parent: Some(0), offset, size, ty, significant_padding: false });
            layout.size += size;
        }
        layout
    }

    fn arm64_types(fields: &[Type]) -> Vec<Type> {
        arm64_pieces(&layout_of(fields)).iter().map(|piece| piece.ty).collect()
    }

    #[test]
    fn arm64_passes_up_to_four_equal_floats_in_their_own_registers() {
        assert_eq!(arm64_types(&[Type::F64; 4]), [Type::F64; 4]);
        assert_eq!(arm64_types(&[Type::F32; 5]), []);
        assert_eq!(arm64_types(&[Type::F64, Type::F32]), [Type::I64, Type::I32]);
    }

    #[test]
    fn a_struct_that_does_not_fit_leaves_the_last_register_free_only_on_x64() {
        let pair = arm64_pieces(&layout_of(&[Type::I64; 2]));
        for (architecture, before, next) in
            [(Architecture::X64, 5, Location::Integer(5)), (Architecture::Arm64, 7, Location::Stack(16))]
        {
            let mut assigner = Assigner::new(architecture);
            for _ in 0..before {
                assigner.scalar(Type::I64);
            }
            assert!(matches!(assigner.aggregate(16, &pair), StructPassing::Stack(0)));
            assert_eq!(assigner.scalar(Type::I32), next);
        }
    }
}
