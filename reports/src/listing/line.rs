//! Reads one line of a listing, and spells it in one way.

use super::{Instruction, Line};

/// What a line holds, or nothing if it is blank or no part of the code.
pub fn read(text: &str) -> Option<Line> {
    let text = text.split_once(";;").map_or(text, |(code, _)| code);
    let mut words = text.split_whitespace().skip_while(|word| is_code_bytes(word));
    let first = words.next()?;
    if let Some(label) = first.strip_suffix(':').filter(|label| label.starts_with("G_M")) {
        return Some(Line::Label(respell(label)));
    }
    let rest = respell(&words.collect::<Vec<_>>().join(" "));
    match first {
        "align" => {
            let bytes: u32 = rest.strip_prefix('[')?.split(' ').next()?.parse().ok()?;
            (bytes > 0).then(|| Line::Directive(format!("align    [{bytes} bytes]")))
        }
        _ if first.starts_with("RWD") || matches!(first, "db" | "dw" | "dd" | "dq") => {
            let data = rest.split(';').next().unwrap_or_default();
            Some(Line::Directive(format!("{first:8} {data}").trim_end().into()))
        }
        _ => is_mnemonic(first).then(|| Line::Instruction(Instruction { mnemonic: first.into(), operands: rest })),
    }
}

fn is_upper_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'))
}

/// Mnemonics are in lower case, so `add` is never taken for bytes.
fn is_code_bytes(word: &str) -> bool {
    word.len().is_multiple_of(2) && is_upper_hex(word)
}

fn is_mnemonic(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._{}".contains(&byte))
}

/// Rewrites each run of letters, digits and underscores for which `replacement` has another spelling. It is given the
/// text before the word, and the word.
pub fn replace_words(text: &str, mut replacement: impl FnMut(&str, &str) -> Option<String>) -> String {
    let in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut result = String::with_capacity(text.len());
    for piece in text.split_inclusive(|character| !in_word(character)) {
        let word = piece.trim_end_matches(|character| !in_word(character));
        match replacement(&result, word) {
            Some(other) => result += &other,
            None => result += word,
        }
        result += &piece[word.len()..];
    }
    result
}

/// Drops the method hash from labels, and writes the `20H` of older runtimes as `0x20`.
fn respell(text: &str) -> String {
    replace_words(text, |before, word| {
        if let Some((_, block)) = word.strip_prefix("G_M").and_then(|label| label.split_once("_IG")) {
            return Some(format!("G_M000_IG{block}"));
        }
        let digits = word.strip_suffix('H').filter(|digits| digits.len() > 1 && is_upper_hex(digits))?;
        let is_number = before.ends_with(['+', '-']) || digits.starts_with(|first: char| first.is_ascii_digit());
        is_number.then(|| format!("0x{digits}"))
    })
}
