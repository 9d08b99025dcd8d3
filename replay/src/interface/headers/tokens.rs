//! A header's tokens, without its comments and the parts that are for other machines.

use super::constants::Constants;

const DOUBLE_OPERATORS: [&str; 8] = ["::", "<<", ">>", "||", "&&", "==", "!=", "->"];

/// How far an `#if` has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Taken,
    /// None of its conditions has held yet.
    Pending,
    Done,
}

/// Adds what the header defines to `constants`. Other macros are not expanded.
pub fn of(text: &str, constants: &mut Constants) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut branches = Vec::new();
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    for line in split(&text).split(|token| *token == "\n") {
        let is_active = branches.last().is_none_or(|branch| *branch == Branch::Taken);
        let branch = |holds| match (is_active, holds) {
            (false, _) => Branch::Done,
            (true, true) => Branch::Taken,
            (true, false) => Branch::Pending,
        };
        match line {
            ["#", "if", condition @ ..] => branches.push(branch(constants.holds(condition))),
            ["#", "ifdef", name, ..] => branches.push(branch(constants.is_defined(name))),
            ["#", "ifndef", name, ..] => branches.push(branch(!constants.is_defined(name))),
            ["#", keyword @ ("elif" | "else"), condition @ ..] => {
                let next = match branches.pop() {
                    Some(Branch::Pending) if *keyword == "else" || constants.holds(condition) => Branch::Taken,
                    Some(Branch::Pending) => Branch::Pending,
                    _ => Branch::Done,
                };
                branches.push(next);
            }
            ["#", "endif", ..] => _ = branches.pop(),
            ["#", "define", name, value @ ..] if is_active => _ = constants.define(name, constants.evaluate(value)),
            ["#", ..] => {}
            _ if is_active => tokens.extend(line.iter().map(|token| (*token).to_owned())),
            _ => {}
        }
    }
    tokens
}

/// A line's end is a token too.
fn split(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let (length, is_kept) = match first {
            '/' if text.starts_with("//") => (text.find('\n'), false),
            '/' if text.starts_with("/*") => (text[2..].find("*/").map(|end| end + 4), false),
            '"' => (text[1..].find(['"', '\n']).map(|end| end + 2), true),
            _ if is_word(first) => (text.find(|c| !is_word(c)), true),
            _ if DOUBLE_OPERATORS.iter().any(|operator| text.starts_with(operator)) => (Some(2), true),
            _ => (Some(first.len_utf8()), first == '\n' || !first.is_whitespace()),
        };
        let (token, rest) = text.split_at(length.unwrap_or(text.len()));
        tokens.extend(is_kept.then_some(token));
        text = rest;
    }
    tokens
}
