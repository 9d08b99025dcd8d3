//! Operands. Each has a meaning, for analysis, and keeps the spelling that its source gave it, for printing.

use std::ops::Range;

use smol_str::{SmolStr, format_smolstr};

use super::{Label, Register};

/// Two operands are equal if they are spelled the same.
#[derive(Clone, Debug)]
pub struct Operand {
    pub text: SmolStr,
    pub kind: OperandKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// Of a list of registers, the first.
    Register(Register),
    Memory(Memory),
    Value(Value),
    /// A shift, a condition, a pattern or the like.
    Modifier,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub displacement: Value,
}

/// A number, or what it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Constant(i64),
    Symbol(Symbol),
    Label(Label),
}

/// The name of an address or a handle. Two symbols are equal if their names are.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: SmolStr,
    /// The number that it stands for, if the code was disassembled.
    pub address: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A method, a class or a field, or something that belongs to one.
    Member,
    /// One of the runtime's `CORINFO_HELP_` routines.
    Helper,
    /// A string literal, in quotes.
    Literal,
    /// The method's own read-only data, as in `@RWD16`.
    Data,
    /// A number that changes from run to run.
    Hidden,
}

impl Symbol {
    /// What `JitDisasmDiffable` prints for an address, so that listings made with and without that setting agree.
    pub const HIDDEN: &str = "0xD1FFAB1E";

    pub fn new(name: &str) -> Self {
        Self { name: name.into(), address: None }
    }

    pub fn data(offset: u32) -> Self {
        Self { name: format_smolstr!("@RWD{offset:02}"), address: None }
    }

    pub fn kind(&self) -> SymbolKind {
        match self.name.as_str() {
            Self::HIDDEN => SymbolKind::Hidden,
            _ if self.helper().is_some() => SymbolKind::Helper,
            name if name.starts_with('"') => SymbolKind::Literal,
            name if name.starts_with("@RWD") => SymbolKind::Data,
            _ => SymbolKind::Member,
        }
    }

    /// The name of the helper without its prefix, if it is one.
    pub fn helper(&self) -> Option<&str> {
        self.name.strip_prefix("CORINFO_HELP_")
    }

    /// The offset in the read-only data, if that is what it names.
    pub fn data_offset(&self) -> Option<u32> {
        self.name.strip_prefix("@RWD")?.parse().ok()
    }
}

impl Operand {
    pub fn modifier(text: &str) -> Self {
        Self { text: text.into(), kind: OperandKind::Modifier }
    }

    pub fn register(&self) -> Option<Register> {
        if let OperandKind::Register(register) = self.kind { Some(register) } else { None }
    }

    pub fn memory(&self) -> Option<&Memory> {
        if let OperandKind::Memory(memory) = &self.kind { Some(memory) } else { None }
    }

    /// Its number, if it is nothing but a number.
    pub fn constant(&self) -> Option<i64> {
        if let OperandKind::Value(Value::Constant(number)) = self.kind { Some(number) } else { None }
    }

    /// What it is, or for a memory operand its displacement.
    pub fn value(&self) -> Option<&Value> {
        match &self.kind {
            OperandKind::Value(value) | OperandKind::Memory(Memory { displacement: value, .. }) => Some(value),
            OperandKind::Register(_) | OperandKind::Modifier => None,
        }
    }

    pub fn symbol(&self) -> Option<&Symbol> {
        if let Value::Symbol(symbol) = self.value()? { Some(symbol) } else { None }
    }

    pub fn label(&self) -> Option<Label> {
        if let Value::Label(label) = self.value()? { Some(*label) } else { None }
    }

    /// Whether it names `register`, in any width, or reaches memory through it.
    pub fn mentions(&self, register: Register) -> bool {
        let registers = self.memory().map_or([self.register(), None], |memory| [memory.base, memory.index]);
        registers.into_iter().flatten().any(|own| own.overlaps(register))
    }

    /// Puts `symbol` in place of its number or its symbol.
    pub fn set_symbol(&mut self, symbol: Symbol) {
        let Some(span) = self.value_span() else { return };
        self.text = format_smolstr!("{}{}{}", &self.text[..span.start], symbol.name, &self.text[span.end..]);
        if let OperandKind::Value(value) | OperandKind::Memory(Memory { displacement: value, .. }) = &mut self.kind {
            *value = Value::Symbol(symbol);
        }
    }

    /// Where its number or its symbol is spelled. A displacement comes after any scale, and a constant before any shift.
    fn value_span(&self) -> Option<Range<usize>> {
        let text = self.text.as_str();
        let starts_number = |&at: &usize| {
            text.as_bytes()[at].is_ascii_digit() && !text[..at].ends_with(|before: char| before.is_alphanumeric())
        };
        let mut numbers = (0..text.len()).filter(starts_number);
        let digits = match (&self.kind, self.value()?) {
            (_, Value::Symbol(Symbol { name, .. })) => return text.rfind(name.as_str()).map(|at| at..at + name.len()),
            (_, Value::Label(_)) => return None,
            (OperandKind::Memory(_), Value::Constant(_)) => numbers.next_back()?,
            (_, Value::Constant(_)) => numbers.next()?,
        };
        let has_own_sign = self.memory().is_none() && text[..digits].ends_with('-');
        let length = text[digits..].bytes().take_while(u8::is_ascii_alphanumeric).count();
        Some(digits - usize::from(has_own_sign)..digits + length)
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self { text: format_smolstr!("{value}"), kind: OperandKind::Value(value) }
    }
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Operand {}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Symbol {}
