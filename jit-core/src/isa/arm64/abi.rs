//! The managed calling convention, which follows AAPCS64.

use crate::ir::{Layout, Type};
use crate::isa::abi::{Convention, LargeStructs, Piece, Pieces, ReturnBuffer};

const LARGEST_IN_GENERAL_REGISTERS: u32 = 16;
const MOST_AGGREGATE_MEMBERS: u32 = 4;

pub const CONVENTION: Convention = Convention {
    integer_registers: 8,
    float_registers: 8,
    return_buffer: ReturnBuffer::OwnRegister,
    large_structs: LargeStructs::ByReference,
    overflow_closes_class: true,
    classifies_by_fields: true,
    pieces: |_, _, layout| pieces(layout),
};

fn pieces(layout: &Layout) -> Pieces {
    if let Some(ty) = homogeneous_member(layout) {
        let size = ty.size();
        return (0..layout.size / size).map(|index| Piece { offset: index * size, size, ty }).collect();
    }
    if layout.size > LARGEST_IN_GENERAL_REGISTERS {
        return Pieces::new();
    }
    let piece = |offset| Piece::integer(layout, offset, (layout.size - offset).min(Type::POINTER_SIZE));
    (0..layout.size).step_by(Type::POINTER_SIZE as usize).map(piece).collect()
}

/// The member type of a homogeneous aggregate (HFA or HVA): up to four floats or short vectors of one type, with no gaps.
fn homogeneous_member(layout: &Layout) -> Option<Type> {
    let mut leaves = layout.nodes.iter().filter(|node| node.ty != Type::Void);
    let ty = leaves.clone().next()?.ty;
    let count = layout.size / ty.size();
    let eligible = ty.is_float() || matches!(ty, Type::V64 | Type::V128);
    let covered = |index| leaves.clone().any(|leaf| leaf.offset == index * ty.size());
    let dense = layout.size.is_multiple_of(ty.size()) && count <= MOST_AGGREGATE_MEMBERS && (0..count).all(covered);
    (eligible && dense && leaves.all(|leaf| leaf.ty == ty && leaf.offset.is_multiple_of(ty.size()))).then_some(ty)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{LayoutNode, Location};
    use crate::isa::Architecture;
    use crate::isa::abi::{Assigner, StructPassing};

    fn layout_of(fields: &[Type]) -> Layout {
        let mut layout = Layout::default();
        for &ty in fields {
            let offset = layout.size;
            let size = ty.size();
            layout.nodes.push(LayoutNode { parent: Some(0), offset, size, ty, significant_padding: false });
            layout.size += size;
        }
        layout
    }

    fn arm64_types(fields: &[Type]) -> Vec<Type> {
        pieces(&layout_of(fields)).iter().map(|piece| piece.ty).collect()
    }

    #[test]
    fn arm64_passes_up_to_four_equal_floats_in_their_own_registers() {
        assert_eq!(arm64_types(&[Type::F64; 4]), [Type::F64; 4]);
        assert_eq!(arm64_types(&[Type::F32; 5]), []);
        assert_eq!(arm64_types(&[Type::F64, Type::F32]), [Type::I64, Type::I32]);
    }

    #[test]
    fn a_struct_that_does_not_fit_leaves_the_last_register_free_only_on_x64() {
        let pair = pieces(&layout_of(&[Type::I64; 2]));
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
