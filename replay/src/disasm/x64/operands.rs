//! The typed operands of an x64 instruction. Iced's formatter spells each, and tells of its registers and numbers.

use std::fmt::Write;

use iced_x86::{Formatter, FormatterOutput, FormatterTextKind, IntelFormatter, MemorySizeOptions, NumberKind, OpKind};
use jit_reports::listing::{Instruction, Memory, Operand, OperandKind, Register, Value};

use super::apx::{self, Raised};
use crate::disasm::{Scanned, Symbols};

pub struct Printer<'a> {
    formatter: IntelFormatter,
    symbols: &'a Symbols<'a>,
    /// Reused for each mnemonic and operand.
    text: String,
}

impl<'a> Printer<'a> {
    /// Intel syntax, as near to JitDisasm's as iced comes.
    pub fn new(symbols: &'a Symbols<'a>) -> Self {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_memory_size_options(MemorySizeOptions::Always);
        options.set_show_branch_size(false);
        options.set_branch_leading_zeros(false);
        options.set_signed_immediate_operands(true);
        Self { formatter, symbols, text: String::new() }
    }

    pub fn instruction(&mut self, decoded: &iced_x86::Instruction, raised: Raised, scanned: &Scanned) -> Instruction {
        let count = self.formatter.operand_count(decoded);
        let operands = (0..count).map(|index| self.operand(decoded, index, raised, scanned)).collect();
        self.text.clear();
        self.formatter.format_mnemonic(decoded, &mut self.text);
        Instruction::new(&self.text, operands)
    }

    fn operand(&mut self, decoded: &iced_x86::Instruction, index: u32, raised: Raised, scanned: &Scanned) -> Operand {
        self.text.clear();
        let mut output =
            Output { text: &mut self.text, symbols: self.symbols, scanned, raised, kind: OperandKind::Modifier };
        self.formatter.format_operand(decoded, &mut output, index).expect("the index is below the count");
        Operand { kind: output.kind, text: self.text.as_str().into() }
    }
}

/// Collects one operand, with a name in place of a number that has one.
struct Output<'a> {
    text: &'a mut String,
    symbols: &'a Symbols<'a>,
    scanned: &'a Scanned,
    raised: Raised,
    kind: OperandKind,
}

impl Output<'_> {
    /// Writes the register that is `by` above the one that iced calls `name`.
    fn register(&mut self, name: &str, by: u8) -> Option<Register> {
        let start = self.text.len();
        if by == 0 {
            self.text.push_str(name)
        } else {
            self.text.push_str(&apx::raised_name(name, by))
        }
        Register::named(&self.text[start..])
    }

    fn named(&self, decoded: &iced_x86::Instruction, kind: OpKind, value: u64) -> Option<Value> {
        match kind {
            OpKind::NearBranch64 => Some(self.symbols.relative(self.scanned, value)),
            OpKind::Memory if decoded.is_ip_rel_memory_operand() => Some(self.symbols.relative(self.scanned, value)),
            OpKind::Immediate64 => self.symbols.absolute(self.scanned, decoded.immediate64()),
            _ => None,
        }
    }
}

impl FormatterOutput for Output<'_> {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        if text == "[" {
            self.kind = OperandKind::Memory(Memory { base: None, index: None, displacement: Value::Constant(0) });
        }
        self.text.push_str(text);
    }

    fn write_register(
        &mut self,
        decoded: &iced_x86::Instruction,
        _: u32,
        operand: Option<u32>,
        name: &str,
        _: iced_x86::Register,
    ) {
        let has_base = decoded.memory_base() != iced_x86::Register::None || decoded.is_string_instruction();
        let is_base = self.text.ends_with('[') && has_base;
        if self.text.ends_with(['[', '+']) {
            let register = self.register(name, if is_base { self.raised.base } else { self.raised.index });
            if let OperandKind::Memory(memory) = &mut self.kind {
                *(if is_base { &mut memory.base } else { &mut memory.index }) = register;
            }
        } else if self.text.is_empty() {
            let by = operand.map_or(0, |operand| self.raised.operands[operand as usize]);
            self.kind = self.register(name, by).map_or(OperandKind::Modifier, OperandKind::Register);
        } else {
            // A mask or a segment.
            self.text.push_str(name);
        }
    }

    fn write_number(
        &mut self,
        decoded: &iced_x86::Instruction,
        _: u32,
        operand: Option<u32>,
        digits: &str,
        number: u64,
        _: NumberKind,
        _: FormatterTextKind,
    ) {
        if self.text.ends_with('*') {
            return self.text.push_str(digits);
        }
        let value = match operand.and_then(|operand| self.named(decoded, decoded.op_kind(operand), number)) {
            Some(named) => {
                // The formatter has already written the sign of a negative number.
                self.text.truncate(self.text.trim_end_matches('-').len());
                _ = write!(self.text, "{named}");
                named
            }
            None => {
                self.text.push_str(digits);
                Value::Constant(number.cast_signed())
            }
        };
        match &mut self.kind {
            OperandKind::Memory(memory) => memory.displacement = value,
            kind => *kind = OperandKind::Value(value),
        }
    }
}
