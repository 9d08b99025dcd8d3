//! A side of `codediff` that a runtime has printed: JitDisasm listings.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jit_reports::{ContextId, Metrics, Outcome, Subject, listing};

use super::compiled::short_digest;
use super::{Build, Version};
use crate::disasm;
use crate::host::input::{self, MIB};

/// The listings of the whole framework take about a tenth of this.
const MAX_FILE_BYTES: u64 = 2048 * MIB;

const COLLECTION: &str = "listings";
const SPOILED: &str = "its listing is cut off, or mixed with another thread's";

/// Reads the listings in `files`, which are `path` itself or what that folder holds.
pub(super) fn read(path: &Path, files: &[PathBuf]) -> Result<Build> {
    let mut methods = Vec::new();
    for file in files {
        let listings = listing::parse(&input::read_text(file, MAX_FILE_BYTES)?);
        for listing in listings.with_context(|| format!("cannot read {}", file.display()))? {
            let outcome = match listing.code_bytes {
                Some(code_bytes) => Outcome::Compiled(Metrics { code_bytes, ..disasm::measure_printed(&listing) }),
                None => Outcome::Missing { reason: SPOILED.into() },
            };
            let text = listing.to_string();
            let listing::Listing { name, tier, min_opts, .. } = listing;
            let (collection, context) = (COLLECTION.into(), u32::try_from(methods.len() + 1)?);
            let id = ContextId { collection, context, name, tier, min_opts, context_bytes: 0 };
            methods.push(Version::new(id, outcome, &text));
        }
    }
    ensure!(
        !methods.is_empty(),
        "{} holds no assembly, collection or JitDisasm listing (no line reads \"; Assembly listing for method\")",
        path.display()
    );
    let build = short_digest(&Vec::from_iter(methods.iter().map(|method| (&method.id.name, &method.code))));
    let subject = Subject { name: path.display().to_string(), build, options: Vec::new() };
    Ok(Build { subject, methods, ..Build::default() })
}
