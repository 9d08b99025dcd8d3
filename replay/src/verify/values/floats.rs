//! Floating-point numbers of each size, as their bits.

pub const HALF_SIZE: usize = 2;

const HALF_SIGN: u64 = 0x8000;
const HALF_FRACTION_BITS: u64 = 10;
const HALF_BIAS: i32 = 15;
const HALF_INFINITY: u64 = 0x7C00;
const HALF_NAN: u64 = 0x7E00;

/// Every NaN reads the same.
pub fn text(size: usize, bits: u64) -> String {
    match size {
        HALF_SIZE => format!("{:?}", from_half(bits)),
        4 => format!("{:?}", f32::from_bits(bits as u32)),
        _ => format!("{:?}", f64::from_bits(bits)),
    }
}

/// The bits of a number near `value`.
pub fn bits(size: usize, value: f64) -> u64 {
    match size {
        HALF_SIZE => to_half(value),
        4 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn from_half(bits: u64) -> f32 {
    let magnitude = bits & !HALF_SIGN;
    let (exponent, fraction) = (magnitude >> HALF_FRACTION_BITS, magnitude % (1 << HALF_FRACTION_BITS));
    let significand = fraction | u64::from(exponent > 0) << HALF_FRACTION_BITS;
    let value = match magnitude {
        ..HALF_INFINITY => {
            significand as f32 * 2f32.powi(exponent.max(1) as i32 - HALF_BIAS - HALF_FRACTION_BITS as i32)
        }
        HALF_INFINITY => f32::INFINITY,
        _ => f32::NAN,
    };
    if bits & HALF_SIGN == 0 { value } else { -value }
}

/// Rounds away from zero, by finding one bit at a time: larger bits are larger numbers.
fn to_half(value: f64) -> u64 {
    let is_too_small = |bits: &u64| f64::from(from_half(*bits)) < value.abs();
    let below =
        (0..HALF_SIGN.ilog2()).rev().fold(0, |bits, bit| Some(bits | 1 << bit).filter(is_too_small).unwrap_or(bits));
    let magnitude = if value.is_nan() { HALF_NAN } else { below + u64::from(value != 0.0) };
    if value.is_sign_negative() { HALF_SIGN | magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_are_those_of_ieee_754() {
        for (bits, value) in [
            (0x8000, -0.0),
            (1, 2f64.powi(-24)),
            (0x3C00, 1.0),
            (0xC100, -2.5),
            (0x7BFF, 65504.0),
            (0x7C00, f64::INFINITY),
        ] {
            assert_eq!((to_half(value), f64::from(from_half(bits))), (bits, value));
        }
        assert_eq!(
            [0x7C01, 0xFE00, to_half(f64::NAN), to_half(-1e10)].map(|bits| text(HALF_SIZE, bits)),
            ["NaN", "NaN", "NaN", "-inf"]
        );
    }
}
