//! The registers of x64 under the System V convention.

use crate::backend::isa::RegisterRequest;
use crate::backend::registers::{Class, Reg, RegSet, RegisterFile};
use crate::ir::Location;
use crate::isa::Features;

const fn general(number: u8) -> Reg {
    Reg::new(Class::General, number)
}

pub const RAX: Reg = general(0);
pub const RCX: Reg = general(1);
pub const RDX: Reg = general(2);
pub const RBX: Reg = general(3);
pub const RSP: Reg = general(4);
pub const RBP: Reg = general(5);
pub const RSI: Reg = general(6);
pub const RDI: Reg = general(7);
pub const R10: Reg = general(10);
pub const R11: Reg = general(11);
/// Never allocated: moves within the frame, swaps and the prolog use it.
pub const SCRATCH_VECTOR: Reg = Reg::new(Class::Vector, 15);

const ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, general(8), general(9)];
const RESULTS: [Reg; 2] = [RAX, RDX];
/// The callee-saved registers, with those that have the shortest encodings first.
const PRESERVED: [Reg; 6] = [RBX, RBP, general(15), general(14), general(13), general(12)];
const PRESERVED_BITS: u32 = RBX.bit() | RBP.bit() | 0xF000;
const FIRST_SIXTEEN: u32 = 0xFFFF;
/// k0 cannot mask an instruction.
const MASKS: u32 = 0xFE;

#[inline]
pub fn file(RegisterRequest { target, frame_pointer, few }: RegisterRequest) -> RegisterFile {
    let reserved = RSP.bit() | if frame_pointer { RBP.bit() } else { 0 };
    let count = |feature| if target.has(feature) { u32::MAX } else { FIRST_SIXTEEN };
    let masks = if target.has(Features::AVX512) { MASKS } else { 0 };
    let all = RegSet::new(count(Features::APX) & !reserved, count(Features::AVX512) & !SCRATCH_VECTOR.bit(), masks);
    let scarce = RegSet::new(RAX.bit() | RCX.bit() | RDX.bit() | RBX.bit() | PRESERVED[2].bit(), 0x1F, 0xE);
    let preserved = RegSet::new(PRESERVED_BITS & !reserved, 0, 0);
    let volatile = all - preserved;
    let copy_barrier = RegSet::new(RAX.bit() | RCX.bit() | RSI.bit() | RDI.bit(), 0, 0);
    RegisterFile {
        allocatable: if few { all & scarce } else { all },
        low: RegSet::new(FIRST_SIXTEEN, FIRST_SIXTEEN, MASKS),
        preserved,
        preserved_order: &PRESERVED,
        preserved_vector_bytes: 0,
        clobbers: [RegSet::EMPTY, volatile, RegSet::new(volatile.of(Class::General), 0, 0), copy_barrier],
    }
}

#[inline(always)]
pub fn argument(location: Location) -> Reg {
    if let Location::Integer(index) = location { ARGUMENTS[usize::from(index)] } else { other_argument(location) }
}

#[inline(never)]
fn other_argument(location: Location) -> Reg {
    match location {
        Location::Float(index) => Reg::new(Class::Vector, index),
        Location::StubContext | Location::PInvokeTarget => R10,
        Location::PInvokeCookie => R11,
        _ => unreachable!("x64 has no register for {location:?}"),
    }
}

#[inline]
pub fn result(location: Location) -> Reg {
    match location {
        Location::Integer(index) => RESULTS[usize::from(index)],
        _ => other_argument(location),
    }
}
