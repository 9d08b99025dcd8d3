//! arm64 with SVE. Control flow and frame accesses are read from the instruction words; capstone, which is far
//! slower, only prints.

use capstone::Capstone;
use capstone::arch::BuildsCapstone;
use capstone::arch::arm64::ArchMode;

use super::listing::Symbols;
use super::{Class, Decoder, Flow, Instruction, Text};

const WORD: usize = 4;
const FRAME_POINTER: u32 = 29;
const STACK_POINTER: u32 = 31;

/// A family of encodings: the bits that are fixed, and their values.
#[derive(Clone, Copy)]
struct Encoding(u32, u32);

const B: Encoding = Encoding(0xFC00_0000, 0x1400_0000);
const BL: Encoding = Encoding(0xFC00_0000, 0x9400_0000);
const B_COND: Encoding = Encoding(0xFF00_0000, 0x5400_0000);
const COMPARE_BRANCH: Encoding = Encoding(0x7E00_0000, 0x3400_0000);
const TEST_BRANCH: Encoding = Encoding(0x7E00_0000, 0x3600_0000);
const BR: Encoding = Encoding(0xFFFF_FC1F, 0xD61F_0000);
const BLR: Encoding = Encoding(0xFFFF_FC1F, 0xD63F_0000);
const RET: Encoding = Encoding(0xFFFF_FC1F, 0xD65F_0000);
const BRK: Encoding = Encoding(0xFFE0_001F, 0xD420_0000);
const ADR: Encoding = Encoding(0x9F00_0000, 0x1000_0000);
const LOAD_LITERAL: Encoding = Encoding(0x3B00_0000, 0x1800_0000);
const LOAD_STORE: Encoding = Encoding(0x0A00_0000, 0x0800_0000);
const SVE_LOAD_STORE: Encoding = Encoding(0x9E00_0000, 0x8400_0000);
const MOVZ_64: Encoding = Encoding(0xFF80_0000, 0xD280_0000);
const MOVK_64: Encoding = Encoding(0xFF80_0000, 0xF280_0000);
/// Integer division, then scalar and vector `fdiv` and `fsqrt`.
const SLOW: [Encoding; 5] = [
    Encoding(0x7FE0_F800, 0x1AC0_0800),
    Encoding(0xFF20_FC00, 0x1E20_1800),
    Encoding(0xFF3F_FC00, 0x1E21_C000),
    Encoding(0xBFA0_FC00, 0x2E20_FC00),
    Encoding(0xBFBF_FC00, 0x2EA1_F800),
];

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn at(bytes: &[u8], instruction: &Instruction) -> Option<Self> {
        Some(Self(u32::from_le_bytes(bytes[instruction.range()].try_into().ok()?)))
    }

    fn is(self, Encoding(mask, bits): Encoding) -> bool {
        self.0 & mask == bits
    }

    fn field(self, lowest: u32, width: u32) -> u32 {
        (self.0 >> lowest) & ((1 << width) - 1)
    }

    fn signed_field(self, lowest: u32, width: u32) -> i32 {
        (self.0 << (32 - lowest - width)).cast_signed() >> (32 - width)
    }

    /// The distance in bytes to what a branch, `adr` or literal load refers to.
    fn displacement(self) -> Option<i32> {
        if self.is(B) || self.is(BL) {
            Some(self.signed_field(0, 26) * 4)
        } else if self.is(B_COND) || self.is(COMPARE_BRANCH) || self.is(LOAD_LITERAL) {
            Some(self.signed_field(5, 19) * 4)
        } else if self.is(TEST_BRANCH) {
            Some(self.signed_field(5, 14) * 4)
        } else {
            self.is(ADR).then(|| self.signed_field(5, 19) * 4 + self.field(29, 2).cast_signed())
        }
    }

    fn flow(self, offset: u32) -> Flow {
        match self.displacement().map(|displacement| offset.wrapping_add_signed(displacement)) {
            Some(target) if self.is(B) => Flow::Jump(target),
            Some(target) if self.is(BL) || self.is(ADR) => Flow::Address(target),
            Some(target) if !self.is(LOAD_LITERAL) => Flow::Branch(target),
            _ if self.is(BR) => Flow::Indirect,
            _ if self.is(RET) || self.is(BRK) => Flow::Stop,
            _ => Flow::Next,
        }
    }

    fn class(self) -> Class {
        match self {
            _ if self.is(LOAD_STORE) || self.is(SVE_LOAD_STORE) => Class::Memory,
            _ if self.is(BL) || self.is(BLR) => Class::Call,
            _ if SLOW.iter().any(|&encoding| self.is(encoding)) => Class::Slow,
            _ => Class::Plain,
        }
    }

    fn accesses_frame(self) -> bool {
        self.class() == Class::Memory
            && !self.is(LOAD_LITERAL)
            && matches!(self.field(5, 5), FRAME_POINTER | STACK_POINTER)
    }

    /// Which 16 bits of its register a `movz` or `movk` sets.
    fn quarter(self) -> u32 {
        self.field(21, 2)
    }
}

pub struct Arm64;

impl Decoder for Arm64 {
    fn scan(&self, bytes: &[u8]) -> Vec<Instruction> {
        let instruction = |(index, chunk): (usize, &[u8])| {
            let offset = (index * WORD) as u32;
            let word = chunk.try_into().ok().map(|chunk| Word(u32::from_le_bytes(chunk)));
            Instruction {
                offset,
                length: chunk.len() as u32,
                flow: word.map_or(Flow::Next, |word| word.flow(offset)),
                class: word.map_or(Class::Unreadable, Word::class),
                accesses_frame: word.is_some_and(Word::accesses_frame),
            }
        };
        bytes.chunks(WORD).enumerate().map(instruction).collect()
    }

    fn print(&self, bytes: &[u8], instructions: &[Instruction], symbols: &Symbols) -> Vec<Text> {
        let capstone = Capstone::new().arm64().mode(ArchMode::Arm).build().expect("capstone is built with arm64");
        let text = |instruction: &Instruction| {
            print_one(&capstone, bytes, instruction, symbols)
                .unwrap_or_else(|| Text::unreadable(&bytes[instruction.range()]))
        };
        let mut texts: Vec<Text> = instructions.iter().map(text).collect();
        name_constants(bytes, instructions, symbols, &mut texts);
        texts
    }
}

fn print_one(capstone: &Capstone, bytes: &[u8], instruction: &Instruction, symbols: &Symbols) -> Option<Text> {
    let decoded = capstone.disasm_count(&bytes[instruction.range()], instruction.offset.into(), 1).ok()?;
    let decoded = decoded.first()?;
    let mut text = Text { mnemonic: decoded.mnemonic()?.into(), operands: decoded.op_str()?.into(), symbolic: false };
    let name = match Word::at(bytes, instruction)?.displacement() {
        Some(distance) => {
            let target = u64::from(instruction.offset).wrapping_add_signed(distance.into());
            Some(symbols.relative(instruction, target))
        }
        None => symbols.relocated(instruction).map(|name| (name, true)),
    };
    if let Some((name, symbolic)) = name {
        text.operands = with_last_number_replaced(&text.operands, &name);
        text.symbolic = symbolic;
    }
    Some(text)
}

/// Capstone leaves out a zero offset in brackets, which is what a field holds before it is relocated.
fn with_last_number_replaced(operands: &str, name: &str) -> String {
    let (inner, bracket) = operands.strip_suffix(']').map_or((operands, ""), |inner| (inner, "]"));
    match inner.rfind('#') {
        Some(number) => format!("{}{name}{bracket}", &inner[..number]),
        None => format!("{inner}, {name}{bracket}"),
    }
}

/// An address is built by a `movz` and the `movk`s after it. Each is printed as its part of the name.
fn name_constants(bytes: &[u8], instructions: &[Instruction], symbols: &Symbols, texts: &mut [Text]) {
    let words: Vec<Word> = instructions.iter().map_while(|instruction| Word::at(bytes, instruction)).collect();
    for (first, start) in words.iter().enumerate().filter(|(_, word)| word.is(MOVZ_64)) {
        let register = start.field(0, 5);
        let rest = words[first + 1..].iter().take_while(|word| word.is(MOVK_64) && word.field(0, 5) == register);
        let parts = &words[first..=first + rest.count()];
        let value = parts.iter().fold(0, |value, word| value | u64::from(word.field(5, 16)) << (16 * word.quarter()));
        let Some(name) = symbols.absolute(&instructions[first], value) else { continue };
        for (word, text) in parts.iter().zip(&mut texts[first..]) {
            let mnemonic = if word.is(MOVZ_64) { "movz" } else { "movk" };
            let operands = format!("x{register}, #:abs_g{}:{name}", word.quarter());
            *text = Text { mnemonic: mnemonic.into(), operands, symbolic: true };
        }
    }
}
