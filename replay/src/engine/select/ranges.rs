//! Sets of context numbers, written as SuperPMI's ranges (`5,10-99`) or kept in its `.mcl` files.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::host::input::{self, MIB};

/// Room for ten million contexts.
const MAX_MCL_BYTES: u64 = 256 * MIB;

/// Context numbers, counted from 1, as rising ranges that do not touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextSet(Vec<RangeInclusive<u32>>);

impl ContextSet {
    /// Reads the value of `-c`: a range, or the name of an `.mcl` file.
    pub fn from_argument(text: &str) -> Result<Self, String> {
        let path = Path::new(text);
        let is_file = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mcl"));
        if is_file { Self::read_mcl(path) } else { Self::parse_range(text) }.map_err(|error| format!("{error:#}"))
    }

    /// The numbers up to `last`, rising.
    pub fn up_to(&self, last: u32) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(move |range| *range.start()..=last.min(*range.end()))
    }

    /// The ranges that have no number up to `last`, if there are any.
    pub fn wholly_after(&self, last: u32) -> Option<Self> {
        let ranges: Vec<_> = self.0.iter().filter(|range| *range.start() > last).cloned().collect();
        (!ranges.is_empty()).then_some(Self(ranges))
    }

    fn parse_range(text: &str) -> Result<Self> {
        Ok(Self::from_ranges(text.split(',').map(parse_span).collect::<Result<_>>()?))
    }

    fn read_mcl(path: &Path) -> Result<Self> {
        Self::parse_mcl(&input::read_text(path, MAX_MCL_BYTES)?).with_context(|| path.display().to_string())
    }

    /// Takes the numbers that start each line, up to the first word that is none, such as a method's name. Skips lines
    /// that are comments or have no digits.
    fn parse_mcl(text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).enumerate() {
            if line.starts_with(['#', ';']) || !line.contains(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
            let words = line.split_whitespace().enumerate();
            for (_, word) in words.take_while(|&(position, word)| position == 0 || is_number(word)) {
                ranges.push(parse_span(word).with_context(|| format!("line {}", index + 1))?);
            }
        }
        Ok(Self::from_ranges(ranges))
    }

    fn from_ranges(mut ranges: Vec<RangeInclusive<u32>>) -> Self {
        ranges.sort_by_key(|range| *range.start());
        let mut merged: Vec<RangeInclusive<u32>> = Vec::new();
        for range in ranges {
            match merged.last_mut() {
                Some(last) if *range.start() <= last.end().saturating_add(1) => {
                    *last = *last.start()..=*last.end().max(range.end());
                }
                _ => merged.push(range),
            }
        }
        Self(merged)
    }
}

impl fmt::Display for ContextSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |range: &RangeInclusive<u32>| match range.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(text).collect::<Vec<_>>().join(","))
    }
}

/// `5` or `10-99`
fn parse_span(text: &str) -> Result<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let span = parse_number(first)?..=parse_number(last)?;
    ensure!(!span.is_empty(), "the range {text} runs backwards");
    Ok(span)
}

fn parse_number(text: &str) -> Result<u32> {
    match text.trim().parse() {
        Ok(0) => bail!("contexts are counted from 1"),
        Ok(number) => Ok(number),
        Err(_) => bail!("{:?} is not a context number", text.chars().take(40).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(set: &ContextSet) -> Vec<u32> {
        set.up_to(12).collect()
    }

    #[test]
    fn ranges_include_both_ends_and_count_once() {
        let set = ContextSet::from_argument("10-4000000000, 5,2-3,3").unwrap();
        assert_eq!(numbers(&set), [2, 3, 5, 10, 11, 12]);
        assert_eq!(set.to_string(), "2-3,5,10-4000000000");
    }

    #[test]
    fn bad_ranges_are_refused() {
        for text in ["", "0", "5-", "-5", "9-5", "1,,2", "x", "absent.mcl"] {
            assert!(ContextSet::from_argument(text).is_err(), "{text}");
        }
    }

    #[test]
    fn lists_saved_on_windows_read_like_clean_ones() {
        let text = "3\r\n\r\n 7 \r\n11";
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("list.MCL");
        for bytes in [b"3\n7\n11\n".to_vec(), format!("\u{feff}{text}").into_bytes(), utf16] {
            std::fs::write(&path, bytes).unwrap();
            assert_eq!(numbers(&ContextSet::read_mcl(&path).unwrap()), [3, 7, 11]);
        }
    }

    #[test]
    fn every_number_of_a_line_is_read_up_to_its_text() {
        let set = ContextSet::parse_mcl("3 7\t11\n1-2 # not 4\n   9  Tier0  5 6  Parser:Read\n").unwrap();
        assert_eq!(numbers(&set), [1, 2, 3, 7, 9, 11]);
    }

    #[test]
    fn a_line_that_could_mean_several_numbers_is_refused() {
        assert!(format!("{:#}", ContextSet::parse_mcl("1\n1,234\n").unwrap_err()).starts_with("line 2"));
    }
}
