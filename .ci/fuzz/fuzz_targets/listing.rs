//! Feeds the JitDisasm parser any text. It must not panic, and must find no more methods than there are headers.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let listings = jit_reports::listing::parse(text).unwrap_or_default();
    assert!(listings.len() <= text.matches("; Assembly listing for method").count());
    assert_eq!(jit_reports::listing::without_tokens(text).lines().count(), text.lines().count());
    for listing in listings {
        listing.instructions().for_each(|instruction| _ = listing.accesses_frame(instruction));
        assert!(listing.to_string().contains(&listing.name));
    }
});
