//! One instruction of a listing.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{Class, Effect, Label, Operand, Register, Symbol, SymbolKind};

#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// With its prefix, as in `lock xadd`.
    pub mnemonic: SmolStr,
    pub operands: Vec<Operand>,
    /// What stands after the operands and counts as part of the code: the encoding, or a JIT's name for a handle.
    pub remark: SmolStr,
    /// Set when the instruction becomes part of a listing.
    pub effect: Effect,
    /// Where it is in the method's code, if it was disassembled.
    pub offset: Option<u32>,
    /// The IL that it was compiled from, if the JIT reported that.
    pub position: Option<Position>,
    /// The line of source that it was compiled from, as `File.cs:12: text`, if that is known.
    pub source: Option<Arc<str>>,
}

/// A place in the IL of a method or of one of its inlinees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The node of the inline tree, in which 0 is the method itself.
    pub inlinee: u32,
    pub il_offset: u32,
}

impl Position {
    /// The offset of a call that was inlined, if the JIT did not say where it was.
    pub const UNKNOWN_OFFSET: u32 = u32::MAX;
}

impl Instruction {
    pub fn new(mnemonic: &str, operands: Vec<Operand>) -> Self {
        Self { mnemonic: mnemonic.into(), operands, ..Self::default() }
    }

    /// The no-ops that align a loop.
    pub fn padding(bytes: u32) -> Self {
        Self::new(Self::PADDING, vec![Operand::modifier(&format!("[{bytes} bytes]"))])
    }

    /// The mnemonic of padding.
    pub const PADDING: &str = "align";
    /// The mnemonic of bytes that are no instruction.
    pub const UNREADABLE: &str = "(bad)";

    pub fn is_call(&self) -> bool {
        self.effect.class == Class::Call
    }

    /// The first operand, if it is a register. That is the destination of an instruction that has one.
    pub fn first_register(&self) -> Option<Register> {
        self.operands.first()?.register()
    }

    /// The second operand, if it is a number.
    pub fn immediate(&self) -> Option<i64> {
        self.operands.get(1)?.constant()
    }

    pub fn symbol(&self) -> Option<&Symbol> {
        self.operands.iter().find_map(Operand::symbol)
    }

    pub fn label(&self) -> Option<Label> {
        self.operands.iter().find_map(Operand::label)
    }

    /// Whether it refers to a runtime helper that has `part` in its name.
    pub fn uses_helper(&self, part: &str) -> bool {
        self.symbol().is_some_and(|symbol| symbol.kind() == SymbolKind::Helper && symbol.name.contains(part))
    }
}

/// Instructions are equal if they read the same, wherever they stand.
impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        self.mnemonic == other.mnemonic && self.operands == other.operands && self.remark == other.remark
    }
}

impl Eq for Instruction {}
