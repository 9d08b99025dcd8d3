//! Spares running an input again. A method with few things to choose gets the same few inputs over and over.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Agreement;
use crate::verify::values::inputs::{Chooser, Input};

/// Further inputs are not kept, since each new one is compared with all.
const MOST_KEPT: usize = 256;

/// The rolled inputs on which the sides have agreed.
#[derive(Default)]
pub struct Repeats(Vec<Agreed>);

struct Agreed {
    fingerprint: u64,
    /// With the choices that each side made during its run.
    choosers: [Chooser; 2],
    agreement: Agreement,
}

impl Repeats {
    /// `version` is that of the program when the runs began.
    pub fn add(&mut self, input: &Input, version: u32, choosers: [Chooser; 2], agreement: Agreement) {
        if input.chooser.is_rolled() && self.0.len() < MOST_KEPT {
            self.0.push(Agreed { fingerprint: fingerprint(input, version), choosers, agreement });
        }
    }

    /// What came of an input with the same bytes, whose runs made the choices that this one's would.
    pub fn find(&self, input: &Input, version: u32) -> Option<Agreement> {
        let fingerprint = input.chooser.is_rolled().then(|| fingerprint(input, version))?;
        let mut alike = self.0.iter().filter(|agreed| agreed.fingerprint == fingerprint);
        let same = alike.find(|agreed| agreed.choosers.iter().all(|chooser| input.chooser.would_repeat(chooser)))?;
        Some(same.agreement)
    }
}

fn fingerprint(input: &Input, version: u32) -> u64 {
    let parts = input.arguments.iter().chain([&input.heap.bytes]);
    parts.fold(xxh3_64(&version.to_le_bytes()), |hash, bytes| xxh3_64_with_seed(bytes, hash))
}
