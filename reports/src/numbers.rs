//! How numbers are spelled in every report.

use crate::Sides;

/// `1,234,567`
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 context`, `2 contexts`
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// `+1,234`, `-5`, `0`
pub fn signed(value: i64) -> String {
    let sign = ["-", "", "+"][(value.signum() + 1) as usize];
    format!("{sign}{}", count(value.unsigned_abs()))
}

/// `12.35%`. Small values get more decimals, so that a change never reads as none.
pub fn share(value: f64) -> String {
    match value.abs() {
        0.0 | 0.1.. => format!("{value:.2}%"),
        0.01.. => format!("{value:.3}%"),
        0.000_05.. => format!("{value:.4}%"),
        _ => format!("{value:.0e}%"),
    }
}

/// `+12.35%`, or `new` for growth from nothing.
pub fn percent(value: f64) -> String {
    if value.is_infinite() { "new".into() } else { format!("{}{}", if value > 0.0 { "+" } else { "" }, share(value)) }
}

/// `+12 (+3.40%)`
pub fn change(values: Sides<u64>) -> String {
    format!("{} ({})", signed(values.delta()), percent(values.percent()))
}

/// `part` as a percentage of `whole`, which may be 0.
pub fn rate(part: u64, whole: u64) -> f64 {
    part as f64 * 100.0 / whole.max(1) as f64
}

/// `1.25 s`, `12.3 ms`, `45.6 µs`
pub fn duration(nanoseconds: u64) -> String {
    let value = nanoseconds as f64;
    match nanoseconds {
        1_000_000_000.. => format!("{:.2} s", value / 1e9),
        1_000_000.. => format!("{:.1} ms", value / 1e6),
        _ => format!("{:.1} µs", value / 1e3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_separated() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([-1000, 0, 7].map(signed), ["-1,000", "0", "+7"]);
    }

    #[test]
    fn a_small_change_never_reads_as_none() {
        let spelled = [0.0, 12.345_1, -0.05, 0.000_4, 0.000_002, f64::INFINITY].map(percent);
        assert_eq!(spelled, ["0.00%", "+12.35%", "-0.050%", "+0.0004%", "+2e-6%", "new"]);
    }
}
