//! The registers, and the roles that the managed calling convention gives them.

use crate::backend::isa::RegisterRequest;
use crate::backend::registers::{Class, Reg, RegSet, RegisterFile};
use crate::ir::Location;
use crate::isa::Features;

// Numbers as the encoder takes them.

/// Never allocated: they serve within one machine instruction, and the collector never sees them.
pub const SCRATCH: i64 = 16;
pub const SECOND_SCRATCH: i64 = 17;
pub const FP: i64 = 29;
pub const LR: i64 = 30;
/// The instruction decides which of the two it is.
pub const SP: i64 = 31;
pub const ZERO: i64 = 31;

pub const fn x(number: u8) -> Reg {
    Reg::new(Class::General, number)
}

pub const fn v(number: u8) -> Reg {
    Reg::new(Class::Vector, number)
}

/// Holds no argument and is not callee-saved, so it outlives the epilog of a tail call.
pub const CALL_TARGET: Reg = x(9);
pub const DISPATCH_CELL: Reg = x(11);
pub const BARRIER_SOURCE: Reg = x(13);
pub const BARRIER_DESTINATION: Reg = x(14);
pub const BARRIER_VALUE: Reg = x(15);

const fn numbers(first: u32, last: u32) -> u32 {
    (u32::MAX >> (31 - last)) & (u32::MAX << first)
}

/// x18 belongs to the platform.
const VOLATILE: RegSet = RegSet::new(numbers(0, 15), !PRESERVED_VECTORS, numbers(0, 15));
const PRESERVED_GENERAL: u32 = numbers(19, 28);
const PRESERVED_VECTORS: u32 = numbers(8, 15);
const PRESERVED: RegSet = RegSet::new(PRESERVED_GENERAL, PRESERVED_VECTORS, 0);

#[rustfmt::skip]
const PRESERVED_ORDER: &[Reg] = &[
    x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28),
    v(8), v(9), v(10), v(11), v(12), v(13), v(14), v(15),
];

pub fn file(RegisterRequest { target, few, .. }: RegisterRequest) -> RegisterFile {
    let predicates = if target.has(Features::SVE) { numbers(0, if few { 3 } else { 15 }) } else { 0 };
    let allocatable = match few {
        true => RegSet::new(numbers(0, 15) | numbers(19, 19), numbers(0, 8), predicates),
        false => RegSet::new(numbers(0, 15) | PRESERVED_GENERAL, u32::MAX, predicates),
    };
    let barrier = 1 << 12 | BARRIER_DESTINATION.bit() | BARRIER_VALUE.bit();
    RegisterFile {
        allocatable,
        low: RegSet::new(u32::MAX, numbers(0, 15), numbers(0, 7)),
        preserved: PRESERVED,
        preserved_order: PRESERVED_ORDER,
        preserved_vector_bytes: 8,
        clobbers: [
            RegSet::EMPTY,
            VOLATILE,
            RegSet::new(barrier, 0, 0),
            RegSet::new(barrier | BARRIER_SOURCE.bit(), 0, 0),
        ],
    }
}

/// Arguments and results use the same registers.
pub fn of_location(location: Location) -> Reg {
    match location {
        Location::Integer(number) => x(number),
        Location::Float(number) => v(number),
        Location::ReturnBuffer => x(8),
        Location::StubContext | Location::PInvokeTarget => x(12),
        Location::PInvokeCookie => x(15),
        Location::Stack(_) => unreachable!("{location:?} is no register"),
    }
}
