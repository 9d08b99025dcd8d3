//! The headers' macros and enum items, and the constant expressions that use them.

use std::collections::BTreeMap;

/// What the runtime's build defines for linux-x64.
const PREDEFINED: [&str; 8] = [
    "TARGET_AMD64",
    "TARGET_64BIT",
    "TARGET_UNIX",
    "TARGET_LINUX",
    "HOST_AMD64",
    "HOST_64BIT",
    "HOST_UNIX",
    "UNIX_AMD64_ABI",
];
/// Longer expressions have no value here, which also bounds their nesting.
const MAX_TOKENS: usize = 200;

type Operator = (&'static str, fn(i64, i64) -> i64);

/// The loosest first.
const OPERATORS: [&[Operator]; 8] = [
    &[("||", |a, b| i64::from(a != 0 || b != 0))],
    &[("&&", |a, b| i64::from(a != 0 && b != 0))],
    &[("|", |a, b| a | b)],
    &[("&", |a, b| a & b)],
    &[("==", |a, b| i64::from(a == b)), ("!=", |a, b| i64::from(a != b))],
    &[("<<", |a, b| a.wrapping_shl(b as u32)), (">>", |a, b| a.wrapping_shr(b as u32))],
    &[("+", i64::wrapping_add), ("-", i64::wrapping_sub)],
    &[("*", i64::wrapping_mul)],
];

/// Each name that is defined, with its value if that is a number.
#[derive(Default)]
pub struct Constants(BTreeMap<String, Option<i64>>);

pub fn number(token: &str) -> Option<i64> {
    let digits = token.to_ascii_lowercase();
    let digits = digits.trim_end_matches(['u', 'l']);
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
}

impl Constants {
    pub fn define(&mut self, name: &str, value: Option<i64>) -> Option<i64> {
        self.0.insert(name.into(), value);
        value
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.0.contains_key(name) || PREDEFINED.contains(&name)
    }

    pub fn evaluate(&self, tokens: &[&str]) -> Option<i64> {
        Expression { constants: self, tokens, unknown: None }.value()
    }

    /// The condition of an `#if`.
    pub fn holds(&self, tokens: &[&str]) -> bool {
        Expression { constants: self, tokens, unknown: Some(0) }.value().is_some_and(|value| value != 0)
    }
}

struct Expression<'a> {
    constants: &'a Constants,
    tokens: &'a [&'a str],
    /// The value of a name that has none.
    unknown: Option<i64>,
}

impl<'a> Expression<'a> {
    fn value(mut self) -> Option<i64> {
        (self.tokens.len() <= MAX_TOKENS).then(|| self.binary(0))?.filter(|_| self.tokens.is_empty())
    }

    fn next(&mut self) -> Option<&'a str> {
        self.tokens.split_off_first().copied()
    }

    fn skip(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && self.next().is_some()
    }

    fn binary(&mut self, level: usize) -> Option<i64> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut value = self.binary(level + 1)?;
        while let Some((_, apply)) = operators.iter().find(|(operator, _)| self.skip(operator)) {
            value = apply(value, self.binary(level + 1)?);
        }
        Some(value)
    }

    fn operand(&mut self) -> Option<i64> {
        match self.next()? {
            "(" => self.binary(0).filter(|_| self.skip(")")),
            "!" => self.operand().map(|value| i64::from(value == 0)),
            "-" => self.operand().map(i64::wrapping_neg),
            "~" => self.operand().map(|value| !value),
            "defined" => {
                let has_brackets = self.skip("(");
                let is_defined = self.constants.is_defined(self.next()?);
                (!has_brackets || self.skip(")")).then_some(is_defined.into())
            }
            name if PREDEFINED.contains(&name) => Some(1),
            name => number(name).or_else(|| *self.constants.0.get(name)?).or(self.unknown),
        }
    }
}
