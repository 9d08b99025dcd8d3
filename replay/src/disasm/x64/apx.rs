//! APX's registers r16 to r31, which iced does not know.
//!
//! An instruction that uses them is rewritten to use r8 to r15 in their place, and decoded as that. Which operands
//! they are is found by changing the encoding once more, and seeing which operands change.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

const MAX_LENGTH: usize = 15;
const LEGACY_PREFIXES: [u8; 7] = [0x66, 0x67, 0xF0, 0xF2, 0xF3, 0x64, 0x65];
const REX: u8 = 0x40;
const REX2: u8 = 0xD5;
const REX2_MAP_0F: u8 = 0x80;
const EVEX: u8 = 0x62;

/// The three register fields, as their bits in a REX prefix.
const R: u8 = 4;
const X: u8 = 2;
const B: u8 = 1;

/// How much higher each register of an instruction is than the one that iced decoded.
#[derive(Clone, Copy, Default)]
pub struct Raised {
    pub operands: [u8; 5],
    pub base: u8,
    pub index: u8,
}

/// The name of the register `by` above `register`, which is one of r8 to r15 in any width.
pub fn raised_name(register: &str, by: u8) -> String {
    let digits = register.trim_matches(char::is_alphabetic);
    digits.parse::<u8>().map_or(register.into(), |number| register.replace(digits, &(number + by).to_string()))
}

/// An encoding with its fourth and fifth register bits taken out, each as `R | X | B`.
#[derive(Clone, Copy)]
struct Parts<'a> {
    prefixes: &'a [u8],
    /// From the REX2 or EVEX prefix on.
    rest: &'a [u8],
    fourth: u8,
    fifth: u8,
}

/// Decodes the instruction at the start of `bytes`, which lies at `offset`, and gives its true length.
pub fn decode(bytes: &[u8], offset: u32) -> Option<(Instruction, usize, Raised)> {
    let bytes = &bytes[..bytes.len().min(MAX_LENGTH)];
    let (prefixes, rest) = bytes.split_at(bytes.iter().position(|byte| !LEGACY_PREFIXES.contains(byte))?);
    match *rest {
        [REX2, payload, ..] => Parts { prefixes, rest, fourth: payload & 7, fifth: payload >> 4 & 7 }.decode(offset),
        [EVEX, first, second, ..] => {
            let memory = ((!second >> 2 & 1) * X) | ((first >> 3 & 1) * B);
            let parts = Parts { prefixes, rest, fourth: !first >> 5, fifth: memory };
            // The fifth bit of `R` is AVX-512's own if that field is a vector register.
            parts.decode(offset).or_else(|| Parts { fifth: memory | ((!first >> 4 & 1) * R), ..parts }.decode(offset))
        }
        _ => None,
    }
}

impl Parts<'_> {
    fn decode(self, offset: u32) -> Option<(Instruction, usize, Raised)> {
        let stand_in = self.fourth | self.fifth;
        let (decoded, length) = self.decode_with(stand_in, offset)?;
        let mut raised = Raised::default();
        for field in [R, X, B].into_iter().filter(|field| self.fifth & field != 0) {
            let (other, _) = self.decode_with(stand_in ^ field, offset)?;
            let by = if self.fourth & field == 0 { 8 } else { 16 };
            let raise = |slot: &mut u8, ours: Register, theirs: Register| *slot += if ours == theirs { 0 } else { by };
            raise(&mut raised.base, decoded.memory_base(), other.memory_base());
            raise(&mut raised.index, decoded.memory_index(), other.memory_index());
            for operand in (0..decoded.op_count()).filter(|&operand| decoded.op_kind(operand) == OpKind::Register) {
                raise(&mut raised.operands[operand as usize], decoded.op_register(operand), other.op_register(operand));
            }
        }
        Some((decoded, length, raised))
    }

    /// Decodes the instruction with these fourth bits and no fifth ones.
    fn decode_with(self, fourth: u8, offset: u32) -> Option<(Instruction, usize)> {
        let (prefix, tail): (&[u8], _) = match *self.rest {
            [REX2, payload, ref tail @ ..] if payload & REX2_MAP_0F == 0 => (&[REX | payload & 8 | fourth], tail),
            [REX2, payload, ref tail @ ..] => (&[REX | payload & 8 | fourth, 0x0F], tail),
            [EVEX, first, second, ref tail @ ..] => {
                let no_fifth_r = if self.fifth & R == 0 { 0 } else { 0x10 };
                (&[EVEX, !fourth << 5 | first & 0x17 | no_fifth_r, second | 4], tail)
            }
            _ => return None,
        };
        let rewritten = [self.prefixes, prefix, tail].concat();
        let saved = self.prefixes.len() + self.rest.len() - rewritten.len();
        let decoded = Decoder::with_ip(64, &rewritten, u64::from(offset) + saved as u64, DecoderOptions::NONE).decode();
        (!decoded.is_invalid()).then(|| (decoded, decoded.len() + saved))
    }
}
