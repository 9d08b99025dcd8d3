//! Feeds the collection reader any file, and a real collection whose blocks are changed under valid checksums.

#![no_main]

use jit_collections::fuzzing::{read_everything, sample_with_edits};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = read_everything(bytes.to_vec());
    _ = read_everything(sample_with_edits(bytes));
});
