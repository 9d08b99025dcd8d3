//! A side of `codediff` that a runtime has printed: a file or a folder of JitDisasm listings.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jit_reports::{ContextId, Outcome, Subject, listing};
use walkdir::WalkDir;

use super::build::{Build, Version, short_digest};
use super::facts::Facts;
use super::findings::Examiner;
use super::gaps::Unread;
use crate::host::input::{self, MIB};

/// The listings of the whole framework take about a tenth of this.
const MAX_FILE_BYTES: u64 = 2048 * MIB;

const COLLECTION: &str = "listings";
const SPOILED: &str = "its listing is cut off, or mixed with another thread's";

pub(super) fn read(path: &Path) -> Result<Build> {
    let mut build =
        if path.is_dir() { read_folder(path) } else { Build { methods: read_file(path)?, ..Build::default() } };
    ensure!(
        !build.methods.is_empty(),
        "{} holds no assembly, collection or JitDisasm listing (no line reads \"; Assembly listing for method\")",
        path.display()
    );
    build.methods.iter_mut().zip(1..).for_each(|(method, number)| method.id.context = number);
    let methods = Vec::from_iter(build.methods.iter().map(|method| (&method.id.name, &method.code)));
    let digest = short_digest(&(methods, &build.unread));
    Ok(Build { subject: Subject { name: path.display().to_string(), build: digest, options: Vec::new() }, ..build })
}

/// Every file in the folder and below it ends up among the methods, or among the unread.
fn read_folder(folder: &Path) -> Build {
    let mut build = Build::default();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let (file, methods) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) if entry.file_type().is_file() => (entry.path().to_owned(), read_file(entry.path())),
            Ok(entry) => (entry.into_path(), Ok(Vec::new())),
            Err(error) => (error.path().unwrap_or(folder).to_owned(), Err(error.into())),
        };
        let place = file.strip_prefix(folder).unwrap_or(&file);
        let placed = |mut method: Version| {
            method.place = place.display().to_string();
            method
        };
        match methods {
            Ok(methods) if !methods.is_empty() => build.methods.extend(methods.into_iter().map(placed)),
            Ok(_) => build.unread.push(Unread::new(folder, place, "it holds no JitDisasm listing".into())),
            Err(error) => build.unread.push(Unread::new(folder, place, error.root_cause().to_string())),
        }
    }
    build
}

fn read_file(file: &Path) -> Result<Vec<Version>> {
    let mut methods = Vec::new();
    let facts = Facts::default();
    let listings = listing::parse(&input::read_text(file, MAX_FILE_BYTES)?);
    for listing in listings.with_context(|| format!("cannot read {}", file.display()))? {
        let outcome = match listing.header.code_bytes {
            Some(_) => Outcome::Compiled(listing.metrics()),
            None => Outcome::Missing { reason: SPOILED.into() },
        };
        let id = ContextId {
            collection: COLLECTION.into(),
            name: listing.header.name.clone(),
            tier: listing.header.tier.clone(),
            min_opts: listing.header.is_min_opts(),
            ..ContextId::default()
        };
        methods.push(Version::examined(
            id,
            outcome,
            listing,
            &Examiner { facts: &facts, has_inline_tree: false, is_value_type: &|_| false },
        ));
    }
    Ok(methods)
}
