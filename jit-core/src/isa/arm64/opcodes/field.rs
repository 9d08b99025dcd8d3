//! Where an instruction word keeps its shape and its operands.

use super::{Shape, Width, bitmask};

/// Bits that follow from the shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sizing {
    /// This bit is set for 64-bit lanes, and clear for 32-bit ones.
    Double(u8),
    /// The lane, from this bit up.
    Lane(u8),
    /// Three less the lane, from this bit up.
    InverseLane(u8),
    /// The lane as its one set bit, from this bit up.
    LaneBit(u8),
    /// The access of a floating-point or vector register, of 4 to 16 bytes, in a pair.
    PairSize,
    /// The access of a floating-point or vector register, of 1 to 16 bytes.
    AccessSize,
    /// This bit is set for the full width, which here means 64-bit general registers.
    Full(u8),
    /// The width of an AdvSimd instruction. Its scalar form differs in two bits.
    Vector,
}

impl Sizing {
    #[inline]
    pub fn bits(self, shape: Shape) -> u32 {
        let lane = u32::from(shape.lane);
        match self {
            Self::Double(at) => u32::from(lane == 3) << at,
            Self::Lane(at) => lane << at,
            Self::InverseLane(at) => (!lane & 3) << at,
            Self::LaneBit(at) => 1 << lane << at,
            Self::PairSize => (lane.wrapping_sub(2) & 3) << 30,
            Self::AccessSize => (lane & 3) << 30 | (lane >> 2) << 23,
            Self::Full(at) => u32::from(shape.width == Width::Full) << at,
            Self::Vector => match shape.width {
                Width::Scalar => 0x5000_0000,
                Width::Half => 0,
                Width::Full => 0x4000_0000,
            },
        }
    }
}

/// Bits that hold an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// `(lowest bit, bit count)`
    Unsigned(u8, u8),
    /// `(lowest bit, bit count, logarithm of the unit)`
    Signed(u8, u8, u8),
    /// Twelve bits, shifted left by twelve or not at all.
    Arithmetic,
    /// A repeated run of ones.
    Bitmask,
    /// The multiple of 16 by which a wide move shifts.
    HalfwordShift,
    /// A bit's number in the lane, from this bit up.
    BitNumber(u8),
    /// The bit that a branch tests.
    TestedBit,
    /// A distance in bytes, split in two.
    Distance,
    /// Twelve unsigned bits, in units of the access.
    ScaledOffset,
    /// Seven signed bits, in units of the access.
    PairOffset,
    /// An index register's shift: zero, or that of the access.
    IndexShift,
    /// Nine signed bits, split in two, in units of the register's size.
    RegisterOffset,
    /// Eight bits, split in two.
    VectorByte,
    /// A byte's number in the vector.
    ByteNumber,
    /// A count that shares its field with the lane.
    ShiftLeft,
    ShiftRight,
    /// The number of a lane, above the lane's [`Sizing::LaneBit`].
    LaneNumber,
    /// The lane that an insertion reads.
    SourceLane,
    /// The register of a multiplication by one lane. With 16-bit lanes the lane's number takes its top bit.
    FactorRegister,
    FactorLane,
    /// The lane that is loaded or stored.
    MemoryLane,
}

/// Fields that many classes share.
pub mod named {
    use super::Field::{self, Signed, Unsigned};

    pub const D: Field = Unsigned(0, 5);
    pub const N: Field = Unsigned(5, 5);
    pub const M: Field = Unsigned(16, 5);
    pub const A: Field = Unsigned(10, 5);
    pub const PD: Field = Unsigned(0, 4);
    pub const PN: Field = Unsigned(5, 4);
    pub const PM: Field = Unsigned(16, 4);
    pub const PG: Field = Unsigned(10, 4);
    /// A governing predicate that must be one of p0 to p7.
    pub const PG_LOW: Field = Unsigned(10, 3);
    pub const NEAR: Field = Signed(5, 19, 2);
    pub const UNSCALED: Field = Signed(12, 9, 0);
}

fn is_signed(value: i64, bits: u8, unit: u8) -> bool {
    value.trailing_zeros() >= u32::from(unit) && matches!(value >> (bits + unit - 1), -1 | 0)
}

fn is_unsigned(value: i64, bits: u8, unit: u8) -> bool {
    value.trailing_zeros() >= u32::from(unit) && value >> (bits + unit) == 0
}

impl Field {
    #[inline]
    pub fn holds(self, shape: Shape, value: i64) -> bool {
        let lane = shape.lane;
        match self {
            Self::Unsigned(_, bits) => is_unsigned(value, bits, 0),
            Self::Signed(_, bits, unit) => is_signed(value, bits, unit),
            Self::Arithmetic => is_unsigned(value, 12, 0) || is_unsigned(value, 12, 12),
            Self::Bitmask => bitmask(value, shape).is_some(),
            Self::HalfwordShift => value % 16 == 0 && (0..shape.lane_bits()).contains(&value),
            Self::BitNumber(_) | Self::TestedBit | Self::ShiftLeft => (0..shape.lane_bits()).contains(&value),
            Self::Distance => is_signed(value, 21, 0),
            Self::ScaledOffset => is_unsigned(value, 12, lane),
            Self::PairOffset => is_signed(value, 7, lane),
            Self::IndexShift => value == 0 || value == i64::from(lane),
            Self::RegisterOffset => is_signed(value, 9, 0),
            Self::VectorByte => is_unsigned(value, 8, 0),
            Self::ByteNumber => is_unsigned(value, if shape.width == Width::Full { 4 } else { 3 }, 0),
            Self::ShiftRight => (1..=shape.lane_bits()).contains(&value),
            Self::LaneNumber | Self::SourceLane | Self::FactorLane | Self::MemoryLane => {
                is_unsigned(value, 4 - lane, 0)
            }
            Self::FactorRegister => is_unsigned(value, if lane == 1 { 4 } else { 5 }, 0),
        }
    }

    #[inline]
    pub fn bits(self, shape: Shape, value: i64) -> u32 {
        let lane = u32::from(shape.lane);
        let low = value as u32;
        let signed = |at: u8, bits: u8, unit: u8| ((value >> unit) as u32 & ((1 << bits) - 1)) << at;
        match self {
            Self::Unsigned(at, _) | Self::BitNumber(at) => low << at,
            Self::Signed(at, bits, unit) => signed(at, bits, unit),
            Self::Arithmetic if low >> 12 == 0 => low << 10,
            Self::Arithmetic => 1 << 22 | low >> 2,
            Self::Bitmask => bitmask(value, shape).unwrap_or(0) << 10,
            Self::HalfwordShift => (low / 16) << 21,
            Self::TestedBit => (low >> 5) << 31 | (low & 31) << 19,
            Self::Distance => (low & 3) << 29 | signed(5, 19, 2),
            Self::ScaledOffset => (low >> lane) << 10,
            Self::PairOffset => signed(15, 7, shape.lane),
            Self::IndexShift => u32::from(low != 0) << 12,
            Self::RegisterOffset => (low & 7) << 10 | signed(16, 6, 3),
            Self::VectorByte => (low & 31) << 5 | (low >> 5) << 16,
            Self::ByteNumber => low << 11,
            Self::ShiftLeft => ((8 << lane) + low) << 16,
            Self::ShiftRight => ((16 << lane) - low) << 16,
            Self::LaneNumber => low << (17 + lane),
            Self::SourceLane => low << (11 + lane),
            Self::FactorRegister => low << 16,
            Self::FactorLane => {
                let halfword = (low << lane) >> 1;
                (halfword >> 2) << 11 | (halfword & 3) << 20
            }
            Self::MemoryLane => {
                let byte = low << lane | u32::from(lane == 3);
                (byte >> 3) << 30 | (byte & 7) << 10 | lane.min(2) << 14
            }
        }
    }
}
