//! Reads operands in Intel's syntax and in Arm's.

use crate::listing::{Label, Memory, Operand, OperandKind, Register, Symbol, Value};

/// The operands in `text`, and the remark that follows them. Commas in brackets and in quotes separate nothing.
pub fn read_all(text: &str) -> (Vec<Operand>, &str) {
    let bytes = text.as_bytes();
    let mut operands = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut depth = 0_u32;
    while at < bytes.len() && !starts_remark(bytes, at) {
        match bytes[at..] {
            [b'"', ..] => at = closing_quote(bytes, at),
            [b'[' | b'(' | b'{', ..] => depth += 1,
            [b']' | b')' | b'}', ..] => depth = depth.saturating_sub(1),
            [b',', b' ', ..] if depth == 0 => {
                operands.push(Operand::read(text[start..at].trim()));
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    let (code, remark) = text.split_at(at.min(text.len()));
    operands.extend(Some(code[start..].trim()).filter(|last| !last.is_empty()).map(Operand::read));
    (operands, remark)
}

/// A remark is a comment, or an encoding in parentheses.
fn starts_remark(text: &[u8], at: usize) -> bool {
    match text[at..] {
        [b';', ..] | [b'/', b'/', ..] => at == 0 || text[at - 1] == b' ',
        [b'(', b'0'..=b'9' | b'A'..=b'F', ..] => at == 0 || text[..at].ends_with(b"  "),
        _ => false,
    }
}

fn closing_quote(text: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while at < text.len() && text[at] != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at
}

impl Operand {
    pub fn read(text: &str) -> Self {
        let kind = register(text)
            .map(OperandKind::Register)
            .or_else(|| memory(text).map(OperandKind::Memory))
            .or_else(|| value(text).map(OperandKind::Value));
        Self { text: text.into(), kind: kind.unwrap_or(OperandKind::Modifier) }
    }

    /// The operands in the text of one instruction, less its mnemonic.
    pub fn read_all(text: &str) -> Vec<Self> {
        read_all(text).0
    }
}

/// A register may be in a list, and may be followed by an arrangement, a lane, a mask or a shift.
fn register(text: &str) -> Option<Register> {
    let text = text.trim_start_matches(['{', ' ']);
    let (name, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphanumeric).count());
    Register::named(name).filter(|_| !rest.starts_with([':', '+', '_', '`']))
}

fn memory(text: &str) -> Option<Memory> {
    let (size, rest) = text.split_once('[')?;
    // Any other bracket is part of a name, as in `List[int]`.
    if !size.is_empty() && !size.contains(" ptr ") && !size.ends_with(" bcst ") || size.contains('"') {
        return None;
    }
    let mut rest = up_to_closing_bracket(rest)?;
    let mut memory = Memory { base: None, index: None, displacement: Value::Constant(0) };
    while !rest.is_empty() {
        let is_negative = rest.starts_with('-');
        rest = rest.trim_start_matches(['+', '-', ',', ' ']);
        let end = if rest.starts_with('#') { rest.find(',') } else { rest.find(['+', '-', ',']) };
        let (term, after) = rest.split_at(end.unwrap_or(rest.len()));
        if let Some((left, right)) = term.split_once('*') {
            memory.index = register(left).or_else(|| register(right));
        } else if let Some(register) = register(term) {
            *(if memory.base.is_none() { &mut memory.base } else { &mut memory.index }) = Some(register);
        } else if let Some(number) = constant(term) {
            memory.displacement = Value::Constant(if is_negative { number.wrapping_neg() } else { number });
        } else if let Some(named) = value(rest).filter(|_| !is_modifier(term)) {
            // A name may hold any character, so it takes all the rest.
            memory.displacement = named;
            break;
        }
        rest = after;
    }
    Some(memory)
}

/// A name in the brackets may hold brackets of its own, and JitDisasm writes a virtual callee's name after them.
fn up_to_closing_bracket(text: &str) -> Option<&str> {
    if text.starts_with('"') {
        return text.rsplit_once(']').map(|(inside, _)| inside);
    }
    let mut depth = 1;
    let closes = |byte: u8| {
        depth += i64::from(byte == b'[') - i64::from(byte == b']');
        depth == 0
    };
    text.bytes().position(closes).map(|end| &text[..end])
}

fn value(text: &str) -> Option<Value> {
    let relocated = text.strip_prefix("(reloc ").and_then(|rest| rest.strip_suffix(')'));
    let text = relocated.or(text.strip_prefix("reloc ")).or(text.strip_prefix("SHORT ")).unwrap_or(text);
    // Arm's assemblers write a part of an address as `#:abs_g1:NAME`.
    let text = text.strip_prefix("#:").and_then(|part| part.split_once(':')).map_or(text, |(_, name)| name);
    if let Some((label, _)) = Label::split_off(text) {
        Some(Value::Label(label))
    } else if is_placeholder(text) {
        Some(Value::Symbol(Symbol::new(Symbol::HIDDEN)))
    } else if let Some(number) = constant(text) {
        Some(Value::Constant(number))
    } else {
        (!is_modifier(text)).then(|| Value::Symbol(Symbol::new(text)))
    }
}

/// A number, times any shift that JitDisasm writes after it, as in `#0x512 LSL #16`. The placeholder is no number.
fn constant(text: &str) -> Option<i64> {
    let text = text.trim_start_matches('#');
    let (text, shift) = match text.split_once(" LSL #") {
        Some((text, shift)) => (text, shift.parse().ok()?),
        None => (text, 0),
    };
    let digits = text.trim_start_matches('-');
    if is_placeholder(digits) {
        return None;
    }
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
    let number = magnitude.checked_shl(shift)?.cast_signed();
    Some(if text.starts_with('-') { number.wrapping_neg() } else { number })
}

/// Shifts, extensions, conditions and floating-point constants have none of the marks of a name.
fn is_modifier(text: &str) -> bool {
    const UPPER_CASE: [&str; 6] = ["LSL", "LSR", "ASR", "ROR", "SXT", "UXT"];
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b" #.+-{}".contains(&byte);
    let is_shift = text.len() <= "UXTW #63".len() && UPPER_CASE.iter().any(|start| text.starts_with(start));
    is_shift || text.bytes().all(is_plain)
}

fn is_placeholder(text: &str) -> bool {
    text.trim_start_matches('#').split(' ').next() == Some(Symbol::HIDDEN)
}
