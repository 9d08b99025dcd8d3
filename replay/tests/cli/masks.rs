//! What happens to each local of the `Masks` scenario, on the targets that have mask registers.

use crate::harness::Scratch;

/// How many of a method's instructions turn a mask into a vector, and how many do the reverse.
fn conversions(method: &str, target: &str, options: &str) -> (usize, usize) {
    let listing = Scratch::new().run(&format!("show -m Masks:{method} --target {target} {options}"), 0).stdout;
    let count = |matches: fn(&[&str]) -> bool| {
        listing.lines().filter(|line| matches(&line.split_whitespace().collect::<Vec<_>>())).count()
    };
    let to_vector = |words: &[&str]| match words {
        ["mov", _, predicate, immediate] => predicate.contains("/z") && immediate.starts_with('#'),
        _ => words.first().is_some_and(|name| name.starts_with("vpmovm2")),
    };
    let to_mask = |words: &[&str]| match words {
        ["cmpne", .., "#0"] => true,
        _ => words.first().is_some_and(|name| name.starts_with("vpmov") && name.ends_with("2m")),
    };
    (count(to_vector), count(to_mask))
}

#[test]
fn a_local_is_converted_only_where_its_vector_is_needed() {
    let expected =
        [("OnlyMasks", 0), ("ReadAsVector", 1), ("MixedStores", 1), ("AddressExposed", 1), ("OtherLaneWidth", 0)];
    for (method, to_vector) in expected {
        assert_eq!(conversions(method, "arm64-sve", ""), (to_vector, 0), "{method}");
        // x64 can compare straight into a vector of this size.
        assert_eq!(conversions(method, "x64-avx512", ""), (0, 0), "{method}");
    }
    assert_eq!(conversions("PredicatedSum", "arm64-sve", ""), (0, 0));
}

#[test]
fn without_the_pass_a_mask_goes_round_a_loop_as_a_vector() {
    let off = "--option JitSkipPasses=masks";
    assert_eq!(conversions("OnlyMasks", "x64-avx512", off), (2, 0));
    assert_eq!(conversions("OnlyMasks", "arm64-sve", off), (2, 0));
    assert_eq!(conversions("PredicatedSum", "arm64-sve", off), (2, 1));
}
