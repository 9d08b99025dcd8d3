//! What arm64's runtime needs but no run under qemu is sure to show.

use super::compile_with;
use crate::backend::Output;
use crate::ir::{
    Block, Builder, Call, CallFlags, Callee, Exit, Flags, Function, Inst, Layout, Location, Op, Place, Type,
};
use crate::isa::TargetName;
use crate::isa::arm64::Arm64;

/// Compiles a function of one block, whose argument points to a place.
fn compile(body: impl FnOnce(&mut Builder, Place)) -> Output {
    let mut function = Function::new(0);
    let mut builder = Builder { function: &mut function, block: Block::ENTRY };
    let address = builder.push(Inst::new(Op::Param(Location::Integer(0)), Type::ByRef, []));
    let place = builder.function.place(address, 0, Flags::empty());
    body(&mut builder, place);
    function.blocks[Block::ENTRY].set_exit(Exit::Return, &[], &[]);
    compile_with::<Arm64>(&function, TargetName::Arm64, |_, _| {}).unwrap()
}

#[test]
fn volatile_block_operations_have_barriers() {
    const DMB_ISH: [u8; 4] = 0xd503_3bbf_u32.to_le_bytes();
    let barriers = |output: Output| output.code.chunks(4).filter(|&word| word == DMB_ISH).count();
    // The larger size is left to a helper.
    for size in [24, 4000] {
        for (flags, expected) in [(Flags::empty(), [0, 0]), (Flags::VOLATILE, [2, 1])] {
            let copy = compile(|builder, place| {
                let layout = builder.function.layouts.push(Layout::opaque(size));
                builder.copy(place.at(4096), place.with(flags), layout);
            });
            let fill = compile(|builder, place| {
                let layout = builder.function.layouts.push(Layout::opaque(size));
                builder.zero(place.with(flags), layout);
            });
            assert_eq!([copy, fill].map(barriers), expected, "{size} {flags:?}");
        }
    }
}

#[test]
fn the_gc_info_says_whether_there_are_tail_calls() {
    // The first bit says that the header is fat, and its flags follow.
    let has_tail_calls = |flags| {
        let output = compile(|builder, _| {
            let call = builder.function.calls.push(Call::new(Callee::Method(jit_ee::MethodHandle(8)), flags));
            builder.push(Inst::new(Op::Call(call), Type::Void, []));
        });
        output.gc_info[0] & 1 != 0 && u16::from_le_bytes([output.gc_info[0], output.gc_info[1]]) >> 1 & 0x80 != 0
    };
    assert_eq!([CallFlags::empty(), CallFlags::MUST_TAIL].map(has_tail_calls), [false, true]);
}
