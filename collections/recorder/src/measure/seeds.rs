//! Giving every run the same seeds, where the runtime promises no secrecy.
//!
//! The cryptographic generator is another function, and is left alone. It serves `RandomNumberGenerator`,
//! `Guid.NewGuid` and `Path.GetRandomFileName`.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::path::Path;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{symbol, tool};
use crate::Failure;

/// Seeds the hashes of strings, `HashCode`, and a `Random` that was given no seed.
const GENERATOR: &std::ffi::CStr = c"SystemNative_GetNonCryptographicallySecureRandomBytes";

unsafe extern "C" {
    fn srandom(seed: c_uint);
}

/// The runtime puts its types at an offset that it draws after seeding the C library with the time. Its caches of casts
/// and of generic lookups hash those addresses.
pub(super) fn fix_addresses() {
    extern "C" fn keep_seed(_: c_uint) {}
    tool::detour(srandom as *const (), keep_seed as *const ());
}

/// The runtime has its addresses by now, so the program gets `srandom` back.
pub(super) fn fix_hashes(stock_jit: &Path) -> Result<(), Failure> {
    tool::detour(srandom as *const (), std::ptr::null());
    tool::detour(symbol(&stock_jit.with_file_name("libSystem.Native.so"), GENERATOR)?, fill as *const ());
    Ok(())
}

/// Each length has a sequence of its own. The three users ask for different lengths, so one more `Random` in one build
/// does not give its strings other hashes.
unsafe extern "C" fn fill(buffer: *mut u8, length: c_int) {
    static DRAWN: Mutex<BTreeMap<c_int, u64>> = Mutex::new(BTreeMap::new());
    let (Ok(mut drawn), Ok(size @ 1..)) = (DRAWN.lock(), usize::try_from(length)) else { return };
    let drawn = drawn.entry(length).or_default();
    // SAFETY: the caller gives a buffer of this length.
    for word in unsafe { std::slice::from_raw_parts_mut(buffer, size) }.chunks_mut(size_of::<u64>()) {
        *drawn += 1;
        word.copy_from_slice(&xxh3_64_with_seed(&length.to_le_bytes(), *drawn).to_le_bytes()[..word.len()]);
    }
}
