//! The managed calling convention, which follows AAPCS64.

use jit_ee::{ClassHandle, HfaKind, JitInfo};

use crate::ir::{Layout, Type};
use crate::isa::Architecture;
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
    pieces: |runtime, class, layout| pieces(layout, member_type(runtime, class, layout)),
};

/// The member type of a homogeneous aggregate (HFA or HVA). Only an arm64 runtime can be asked.
fn member_type(runtime: JitInfo, class: ClassHandle, layout: &Layout) -> Option<Type> {
    if Architecture::HOST != Architecture::Arm64 {
        return homogeneous_member(layout);
    }
    match runtime.get_hfa_type(class) {
        HfaKind::FLOAT => Some(Type::F32),
        HfaKind::DOUBLE => Some(Type::F64),
        HfaKind::VECTOR64 => Some(Type::V64),
        HfaKind::VECTOR128 => Some(Type::V128),
        _ => None,
    }
}

fn pieces(layout: &Layout, member: Option<Type>) -> Pieces {
    if let Some(ty) = member {
        let size = ty.size();
        return (0..layout.size / size).map(|index| Piece { offset: index * size, size, ty }).collect();
    }
    if layout.size > LARGEST_IN_GENERAL_REGISTERS {
        return Pieces::new();
    }
    let piece = |offset| Piece::integer(layout, offset, (layout.size - offset).min(Type::POINTER_SIZE));
    (0..layout.size).step_by(Type::POINTER_SIZE as usize).map(piece).collect()
}

/// The runtime's rule: aligned fields that are all floats, or all short vectors, of one type, one of them at the start,
/// in the room of up to four. Gaps count as members, which is how a fixed buffer qualifies.
fn homogeneous_member(layout: &Layout) -> Option<Type> {
    let mut leaves = layout.nodes.iter().filter(|node| node.ty != Type::Void);
    let ty = leaves.clone().next()?.ty;
    let count = layout.size / ty.size();
    let eligible = ty.is_float() || matches!(ty, Type::V64 | Type::V128);
    let fits = layout.size.is_multiple_of(ty.size()) && count <= MOST_AGGREGATE_MEMBERS;
    let starts_with_field = leaves.clone().any(|leaf| leaf.offset == 0);
    (eligible && fits && starts_with_field && leaves.all(|leaf| leaf.ty == ty && leaf.offset.is_multiple_of(ty.size())))
        .then_some(ty)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{LayoutNode, Location};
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
        let layout = layout_of(fields);
        pieces(&layout, homogeneous_member(&layout)).iter().map(|piece| piece.ty).collect()
    }

    #[test]
    fn arm64_passes_up_to_four_equal_floats_in_their_own_registers() {
        assert_eq!(arm64_types(&[Type::F64; 4]), [Type::F64; 4]);
        assert_eq!(arm64_types(&[Type::F32; 5]), []);
        assert_eq!(arm64_types(&[Type::F64, Type::F32]), [Type::I64, Type::I32]);
        let fixed_buffer = Layout { size: 12, ..layout_of(&[Type::F32]) };
        assert_eq!(homogeneous_member(&fixed_buffer), Some(Type::F32));
    }

    #[test]
    fn a_struct_that_does_not_fit_leaves_the_last_register_free_only_on_x64() {
        let pair = pieces(&layout_of(&[Type::I64; 2]), None);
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
