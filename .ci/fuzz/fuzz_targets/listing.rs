//! Feeds the listing parser any text. It must not panic, and must find no more methods than there are headers.

#![no_main]

use jit_reports::Sides;
use jit_reports::listing::{self, Listing};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let listings = listing::parse(text).unwrap_or_default();
    assert!(listings.len() <= text.matches("; Assembly listing for method").count());
    for parsed in listings {
        let pair = Sides::new(Listing::read(text), parsed);
        listing::compare_costs(&pair);
        listing::differ_by_chance(&pair);
        pair.diff.to_string();
    }
});
