//! The managed calling convention, which follows System V.

use jit_ee::{ClassHandle, JitInfo, SysVClass};

use crate::ir::{Layout, Type};
use crate::isa::abi::{Convention, LargeStructs, Piece, Pieces, ReturnBuffer};

const LARGEST_IN_REGISTERS: u32 = 16;

pub const CONVENTION: Convention = Convention {
    integer_registers: 6,
    float_registers: 8,
    return_buffer: ReturnBuffer::ArgumentAndResult,
    large_structs: LargeStructs::OnStack,
    overflow_closes_class: false,
    classifies_by_fields: false,
    pieces,
};

/// The runtime classifies the eightbytes of a struct itself.
fn pieces(runtime: JitInfo, class: ClassHandle, layout: &Layout) -> Pieces {
    let descriptor = (layout.size <= LARGEST_IN_REGISTERS).then(|| runtime.get_sysv_descriptor(class));
    let Some(descriptor) = descriptor.flatten().filter(|descriptor| descriptor.passed_in_registers.get()) else {
        return Pieces::new();
    };
    let piece = |index: usize| {
        let offset = u32::from(descriptor.offsets[index]);
        let size = (layout.size - offset).min(Type::POINTER_SIZE);
        match descriptor.classes[index] {
            SysVClass::SSE => Piece { offset, size, ty: if size <= 4 { Type::F32 } else { Type::F64 } },
            _ => Piece::integer(layout, offset, size),
        }
    };
    (0..descriptor.count.into()).map(piece).collect()
}
