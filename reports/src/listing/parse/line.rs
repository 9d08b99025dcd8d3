//! Reads one line of a listing.

use super::operand;
use crate::listing::{Entry, EntryKind, Instruction, Label, OperandKind};

/// Who wrote a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// A runtime, whose spelling depends on its version and settings, and whose program may print lines of its own.
    JitDisasm,
    /// This program.
    Own,
}

pub enum Parsed {
    Label(Label),
    Instruction(Instruction),
    /// This many bytes before a loop, which are left out of JitDisasm's listings.
    Padding(u32),
    Entry(Entry),
}

/// Words that stand before a mnemonic, as part of it.
const PREFIXES: [&str; 5] = ["lock", "rep", "repe", "repne", "notrack"];

/// What a line holds, or nothing if it is blank or no part of the code.
pub fn read(text: &str, dialect: Dialect) -> Option<Parsed> {
    match dialect {
        Dialect::Own => read_tidy(text.trim()),
        Dialect::JitDisasm => match read_tidy(&tidy(text))? {
            Parsed::Instruction(instruction) if instruction.mnemonic == Instruction::PADDING => padding(&instruction),
            Parsed::Instruction(instruction) if !is_mnemonic(&instruction.mnemonic) => None,
            Parsed::Entry(Entry { kind: EntryKind::Mention, .. }) => None,
            parsed => Some(parsed),
        },
    }
}

fn read_tidy(text: &str) -> Option<Parsed> {
    let (first, rest) = split_word(text);
    if let Some((label, ":")) = Label::split_off(first) {
        return Some(Parsed::Label(label));
    }
    let entry = |kind| Some(Parsed::Entry(Entry { kind, text: text.into() }));
    match first {
        "" => None,
        "EH" => entry(EntryKind::Clause),
        Entry::MENTION => entry(EntryKind::Mention),
        "Unwind" => entry(EntryKind::Unwind),
        "GCInfo" => entry(EntryKind::GcInfo),
        "db" | "dw" | "dd" | "dq" => Some(Parsed::Entry(data(None, text))),
        _ => match first.strip_prefix("RWD").and_then(|offset| offset.parse().ok()) {
            Some(offset) => Some(Parsed::Entry(data(Some(offset), rest))),
            None => Some(Parsed::Instruction(instruction(text))),
        },
    }
}

/// JitDisasm writes `align [7 bytes for IG03]`.
fn padding(align: &Instruction) -> Option<Parsed> {
    align.operands.first()?.text.strip_prefix('[')?.split(' ').next()?.parse().ok().map(Parsed::Padding)
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn instruction(text: &str) -> Instruction {
    let (first, rest) = split_word(text);
    let (second, after_second) = split_word(rest);
    let (mnemonic, rest) = match PREFIXES.contains(&first) && !second.is_empty() {
        true => (format!("{first} {second}").into(), after_second),
        false => (first.into(), rest),
    };
    let (mut operands, remark) = operand::read_all(rest);
    if matches!(first, Instruction::PADDING | Instruction::UNREADABLE) {
        operands.iter_mut().for_each(|note| note.kind = OperandKind::Modifier);
    }
    Instruction { mnemonic, operands, remark: remark.into(), ..Instruction::default() }
}

/// `text` is a directive and its values. A release runtime gives a jump table's entry as a distance, which any change of
/// size alters, and names the case in a comment.
fn data(offset: Option<u32>, text: &str) -> Entry {
    let (directive, rest) = split_word(text);
    let values =
        rest.split_once("; case ").map_or_else(|| rest.split(';').next().unwrap_or_default(), |(_, case)| case);
    let kind = match Label::split_off(values) {
        Some((target, _)) => EntryKind::Case { offset, target },
        None => EntryKind::Data { offset },
    };
    let place = offset.map(|offset| format!("RWD{offset:02}")).unwrap_or_default();
    Entry { kind, text: format!("{place:5}  {directive:8} {}", values.trim_end()) }
}

/// A line of JitDisasm's with single spaces, without its code bytes and its `;;` commentary, and in today's spelling.
fn tidy(text: &str) -> String {
    let mut tidied = String::with_capacity(text.len());
    let mut words = text.split_whitespace().skip_while(|word| is_code_bytes(word));
    let mut in_quotes = false;
    while let Some(word) = words.next().filter(|word| in_quotes || !word.starts_with(";;")) {
        if !tidied.is_empty() {
            tidied.push(' ');
        }
        in_quotes |= word.contains(['"', '\'']);
        let may_be_respelled = !in_quotes && (word.contains('H') || word.contains("G_M"));
        if may_be_respelled { respell(word, &mut tidied) } else { tidied.push_str(word) }
    }
    tidied
}

fn is_upper_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'))
}

/// Mnemonics are in lower case, so `add` is never taken for bytes.
fn is_code_bytes(word: &str) -> bool {
    word.len().is_multiple_of(2) && is_upper_hex(word)
}

fn is_mnemonic(word: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._{} ".contains(&byte);
    word == Instruction::UNREADABLE
        || (word.starts_with(|first: char| first.is_ascii_lowercase()) && word.bytes().all(is_allowed))
}

/// Adds `text` to `out`, without the method's hash in its labels, and with the `20H` of older runtimes as `0x20`.
fn respell(text: &str, out: &mut String) {
    let ends_name = |character: char| !character.is_alphanumeric() && character != '_';
    for piece in text.split_inclusive(ends_name) {
        let name = piece.trim_end_matches(ends_name);
        let is_number = |digits: &&str| {
            let is_placed = out.ends_with(['+', '-']) || digits.starts_with(|first: char| first.is_ascii_digit());
            digits.len() > 1 && is_upper_hex(digits) && is_placed
        };
        if let Some((_, block)) = name.strip_prefix("G_M").and_then(|label| label.split_once("_IG")) {
            out.extend([Label::PREFIX, block]);
        } else if let Some(digits) = name.strip_suffix('H').filter(is_number) {
            out.extend(["0x", digits]);
        } else {
            out.push_str(name);
        }
        out.push_str(&piece[name.len()..]);
    }
}
