//! Constants that instructions can hold, and the cheapest way to make the others.

use smallvec::{SmallVec, smallvec};

use super::Shape;
use super::scalar::{MOVK, MOVN, MOVZ, ORR_IMM};

/// The `N:immr:imms` field for a value that repeats one rotated run of ones. As a `W` shape, the low half counts.
pub fn bitmask(value: i64, shape: Shape) -> Option<u32> {
    let value = if shape == Shape::X { value as u64 } else { u64::from(value as u32) * 0x1_0000_0001 };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Rotating the start of a run down to bit zero leaves ones at the bottom and zeros at the top.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let normal = value.rotate_right(rotation);
    let ones = normal.trailing_ones();
    let period = ones + normal.leading_zeros();
    if value.rotate_right(period % 64) != value {
        return None;
    }
    let immr = rotation.wrapping_neg() & (period - 1);
    let imms = ((period << 1).wrapping_neg() | (ones - 1)) & 63;
    Some((period >> 6) << 12 | immr << 6 | imms)
}

/// The eight bits from which `fmov` makes the float with these bits.
pub fn float_immediate(bits: u64, shape: Shape) -> Option<i64> {
    let (exponent_bits, fraction_bits) = if shape.lane == 3 { (11, 52) } else { (8, 23) };
    let bias = (1 << (exponent_bits - 1)) - 1;
    let exponent = ((bits >> fraction_bits) & ((1 << exponent_bits) - 1)) as i64 - bias;
    let sign = (bits >> (exponent_bits + fraction_bits)) as i64 & 1;
    let fraction = (bits >> (fraction_bits - 4)) as i64 & 15;
    let fits = bits.trailing_zeros() >= fraction_bits - 4 && (-3..=4).contains(&exponent);
    fits.then_some(sign << 7 | ((exponent - 1) & 7) << 4 | fraction)
}

/// The instructions that put `value` in a general register. As a `W` shape, the low half counts.
pub fn integer_moves(register: i64, value: i64, shape: Shape) -> SmallVec<[u32; 4]> {
    const ZERO_REGISTER: i64 = 31;
    let shape = if value >> 32 == 0 { Shape::W } else { shape };
    let halfwords = (0..shape.lane_bits()).step_by(16).map(|shift| (shift, (value >> shift) & 0xffff));
    let count = |filler| halfwords.clone().filter(|&(_, halfword)| halfword != filler).count();
    let (first, filler) = if count(0xffff) < count(0) { (MOVN, 0xffff) } else { (MOVZ, 0) };
    if count(filler) > 1 && bitmask(value, shape).is_some() {
        return smallvec![ORR_IMM.encode(shape, &[register, ZERO_REGISTER, value])];
    }
    let mut needed = halfwords.filter(|&(_, halfword)| halfword != filler);
    let (shift, halfword) = needed.next().unwrap_or((0, filler));
    let mut words = smallvec![first.encode(shape, &[register, halfword ^ filler, shift])];
    words.extend(needed.map(|(shift, halfword)| MOVK.encode(shape, &[register, halfword, shift])));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_the_5334_bitmasks_has_an_encoding_of_its_own() {
        let mut encodings = std::collections::BTreeSet::new();
        for period in [2, 4, 8, 16, 32, 64] {
            for ones in 1..period {
                let repeated = (0..64).step_by(period).fold(0u64, |all, at| all | ((1 << ones) - 1) << at);
                let rotations = (0..period as u32).map(|by| repeated.rotate_left(by) as i64);
                encodings.extend(rotations.map(|value| bitmask(value, Shape::X).unwrap()));
            }
        }
        assert_eq!(encodings.len(), 5334);
        assert_eq!([0, -1, 5, 0x1234].map(|value| bitmask(value, Shape::X)), [None; 4]);
    }

    #[test]
    fn constants_take_as_few_moves_as_they_have_odd_halfwords() {
        let lengths = [0, -1, -2, 0xffff_fffe, 0x5555_5555_5555_5555, 0x1_0000_0002, -0x1234_5678, 0x7f12_3456_789a];
        assert_eq!(lengths.map(|value| integer_moves(0, value, Shape::X).len()), [1, 1, 1, 1, 1, 2, 2, 3]);
    }

    #[test]
    fn fmov_holds_short_fractions_of_moderate_size() {
        let double = |value: f64| float_immediate(value.to_bits(), Shape::X);
        assert_eq!([2.0, 1.0, -0.125, 31.0].map(double), [0x00, 0x70, 0xc0, 0x3f].map(Some));
        assert_eq!([0.0, 32.0, 0.1, f64::NAN].map(double), [None; 4]);
        assert_eq!(float_immediate(1.5f32.to_bits().into(), Shape::W), Some(0x78));
    }
}
