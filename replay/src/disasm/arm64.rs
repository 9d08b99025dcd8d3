//! arm64 with SVE. Control flow and frame accesses are read from the instruction words; capstone, which is far
//! slower, gives the mnemonics and the operands.

use capstone::Capstone;
use capstone::arch::BuildsCapstone;
use capstone::arch::arm64::ArchMode;
use jit_reports::listing::{Class, Effect, Flow, Instruction, Memory, Operand, OperandKind, Value};

use super::calls::{Link, Source};
use super::{Decoder, Scanned, Symbols, unreadable};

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
/// `ldr` of 64 bits with no offset, and `mov` between two 64-bit registers.
const LOAD_CELL: Encoding = Encoding(0xFFFF_FC00, 0xF940_0000);
const MOVE_64: Encoding = Encoding(0xFFE0_FFE0, 0xAA00_03E0);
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
    fn at(bytes: &[u8], instruction: &Scanned) -> Option<Self> {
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
            _ if self.is(BR) => Flow::TailCall,
            _ if self.is(RET) => Flow::Return,
            _ if self.is(BRK) => Flow::Trap,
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

    fn placed_immediate(self) -> u64 {
        u64::from(self.field(5, 16)) << (16 * self.quarter())
    }
}

pub struct Arm64;

impl Decoder for Arm64 {
    fn scan(&self, bytes: &[u8]) -> Vec<Scanned> {
        let instruction = |(index, chunk): (usize, &[u8])| {
            let offset = (index * WORD) as u32;
            let effect = match chunk.try_into().map(|chunk| Word(u32::from_le_bytes(chunk))) {
                Ok(word) => Effect {
                    flow: word.flow(offset),
                    class: word.class(),
                    call: None,
                    accesses_frame: word.accesses_frame(),
                },
                Err(_) => Effect { class: Class::Unreadable { bytes: chunk.len() as u8 }, ..Effect::default() },
            };
            Scanned { offset, length: chunk.len() as u32, effect }
        };
        bytes.chunks(WORD).enumerate().map(instruction).collect()
    }

    fn link(&self, bytes: &[u8], scanned: &[Scanned]) -> Link {
        let mut words = scanned.iter().rev().map_while(|instruction| Word::at(bytes, instruction)).peekable();
        let Some(&word) = words.peek() else { return Link { destination: None, source: None } };
        let register = |lowest| word.field(lowest, 5) as u8;
        let source = if word.is(BLR) || word.is(BR) {
            Some(Source::Register(register(5)))
        } else if word.is(MOVE_64) {
            Some(Source::Register(register(16)))
        } else if word.is(LOAD_CELL) {
            Some(Source::Cell(register(5)))
        } else if word.is(MOVK_64) || word.is(MOVZ_64) {
            let is_part = |part: &Word| (part.is(MOVK_64) || part.is(MOVZ_64)) && part.field(0, 5) == word.field(0, 5);
            Some(Source::Constant(words.take_while(is_part).fold(0, |value, part| value | part.placed_immediate())))
        } else {
            None
        };
        Link { destination: Some(register(0)), source }
    }

    fn decode(&self, bytes: &[u8], scanned: &[Scanned], symbols: &Symbols) -> Vec<Instruction> {
        let capstone = Capstone::new().arm64().mode(ArchMode::Arm).build().expect("capstone is built with arm64");
        let decode = |one: &Scanned| {
            decode_one(&capstone, bytes, one, symbols).unwrap_or_else(|| unreadable(&bytes[one.range()]))
        };
        let mut instructions: Vec<Instruction> = scanned.iter().map(decode).collect();
        name_constants(bytes, scanned, symbols, &mut instructions);
        instructions
    }
}

fn decode_one(capstone: &Capstone, bytes: &[u8], scanned: &Scanned, symbols: &Symbols) -> Option<Instruction> {
    let decoded = capstone.disasm_count(&bytes[scanned.range()], scanned.offset.into(), 1).ok()?;
    let decoded = decoded.first()?;
    let mut operands = Operand::read_all(decoded.op_str()?);
    let target = match Word::at(bytes, scanned)?.displacement() {
        Some(distance) => {
            Some(symbols.relative(scanned, u64::from(scanned.offset).wrapping_add_signed(distance.into())))
        }
        None => symbols.relocated(scanned),
    };
    if let Some((target, last)) = target.zip(operands.last_mut()) {
        *last = referring_to(last, target);
    }
    Some(Instruction::new(decoded.mnemonic()?, operands))
}

/// `operand` with `target` in place of its number. Capstone leaves out a zero offset in brackets, which is what a field
/// holds before it is relocated.
fn referring_to(operand: &Operand, target: Value) -> Operand {
    let Some(memory) = operand.memory() else { return target.into() };
    let base = operand.text.split([',', ']']).next().unwrap_or_default();
    let text = format!("{base}, {target}]").into();
    Operand { text, kind: OperandKind::Memory(Memory { displacement: target, ..*memory }) }
}

/// An address is built by a `movz` and the `movk`s after it. Each is printed as its part of the name.
fn name_constants(bytes: &[u8], scanned: &[Scanned], symbols: &Symbols, instructions: &mut [Instruction]) {
    let words: Vec<Word> = scanned.iter().map_while(|instruction| Word::at(bytes, instruction)).collect();
    for (first, start) in words.iter().enumerate().filter(|(_, word)| word.is(MOVZ_64)) {
        let register = start.field(0, 5);
        let rest = words[first + 1..].iter().take_while(|word| word.is(MOVK_64) && word.field(0, 5) == register);
        let parts = &words[first..=first + rest.count()];
        let value = parts.iter().fold(0, |value, word| value | word.placed_immediate());
        let Some(name) = symbols.absolute(&scanned[first], value) else { continue };
        for (word, instruction) in parts.iter().zip(&mut instructions[first..]) {
            let text = format!("#:abs_g{}:{name}", word.quarter()).into();
            instruction.mnemonic = if word.is(MOVZ_64) { "movz" } else { "movk" }.into();
            instruction.operands.truncate(1);
            instruction.operands.push(Operand { text, kind: OperandKind::Value(name.clone()) });
        }
    }
}
