//! The collections that a command was given, and the contexts chosen from them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jit_collections::{Collection, Summary};
use jit_ee::Interface;
use jit_reports::{ContextId, NotCompiled, Shards, Source};

use crate::engine::select::{SelectionArgs, UnmatchedPatterns};
use crate::host::input;

const BUNDLED: &[u8] = include_bytes!("../../../collections/bundled.jrc");
const BUNDLED_NAME: &str = "bundled";
const EXTENSION: &str = "jrc";

#[derive(Args, Clone, Default)]
pub struct CorpusArgs {
    /// Collections, or folders of them [default: the bundled collection]
    #[arg(value_name = "C")]
    pub collections: Vec<PathBuf>,

    /// Only collections whose path contains one of these texts, in any case
    #[arg(long, value_name = "TEXT", num_args = 1.., help_heading = "Choosing contexts")]
    pub filter: Vec<String>,

    #[command(flatten)]
    pub selection: SelectionArgs,
}

/// One open collection.
pub struct Member {
    /// Unique within the corpus.
    pub name: String,
    /// Nothing for the bundled collection.
    pub path: Option<PathBuf>,
    pub collection: Collection,
    /// The indices of the chosen contexts, from 0 and rising.
    pub chosen: Vec<u32>,
}

pub struct Corpus {
    pub members: Vec<Member>,
    /// The versions that the selection needs, in all its shards, so that every shard gets the same JITs.
    pub interfaces: Vec<&'static Interface>,
    selection: SelectionArgs,
}

/// Opens the file at `path`, or with none, the bundled collection.
pub fn open_collection(path: Option<&Path>) -> Result<Collection> {
    path.map_or_else(|| Collection::from_bytes(BUNDLED), Collection::open).with_context(|| unreadable(path))
}

impl Corpus {
    /// Fails if nothing is chosen, or if a part of the selection chooses nothing. A shard may be empty.
    pub fn open(args: &CorpusArgs) -> Result<Self> {
        let paths = find_collections(args)?;
        let mut patterns = args.selection.methods.as_ref().map(|patterns| patterns.unmatched());
        let mut members = Vec::new();
        for (name, path) in names(&paths).into_iter().zip(paths) {
            let collection = open_collection(path.as_deref())?;
            let chosen = choose(&collection, &args.selection, patterns.as_mut());
            members.push(Member {
                name,
                chosen: chosen.with_context(|| unreadable(path.as_deref()))?,
                path,
                collection,
            });
        }
        let mut corpus = Self { interfaces: interfaces_of(&members)?, members, selection: args.selection.clone() };
        if corpus.chosen_count() == 0 {
            bail!(corpus.no_match(corpus.selection_text()));
        }
        if let Some(unmatched) = corpus.unmatched_selection(patterns)? {
            bail!(corpus.no_match(Some(unmatched)));
        }
        if let Some(shard) = args.selection.shard {
            for member in &mut corpus.members {
                let mut positions = 0..;
                member.chosen.retain(|_| positions.next().is_some_and(|position| shard.contains(position)));
            }
        }
        Ok(corpus)
    }

    pub fn chosen_count(&self) -> usize {
        self.members.iter().map(|member| member.chosen.len()).sum()
    }

    pub fn sources(&self) -> Vec<Source> {
        let shards = self.selection.shard.and_then(|shard| Shards::one(shard.index, shard.count));
        self.members
            .iter()
            .map(|m| Source {
                name: m.name.clone(),
                digest: m.digest(),
                shards: shards.clone(),
                cut_off: m.collection.is_cut_off(),
            })
            .collect()
    }

    /// The `-m` and `-c` arguments, if there were any.
    pub fn selection_text(&self) -> Option<String> {
        let methods = self.selection.methods.iter().map(|patterns| format!("-m {patterns}"));
        let parts: Vec<_> = methods.chain(self.selection.contexts.iter().map(|set| format!("-c {set}"))).collect();
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    /// The methods of the recorded assemblies that have IL and got no context, as far as the selection covers them.
    pub fn not_compiled(&self) -> Result<Vec<NotCompiled>> {
        let mut methods = Vec::new();
        // Whoever chooses by number has chosen contexts, and these have none.
        for member in self.members.iter().filter(|_| self.selection.contexts.is_none()) {
            let all = member.collection.not_compiled().with_context(|| member.unreadable())?;
            let is_chosen = |name: &str| self.selection.methods.as_ref().is_none_or(|patterns| patterns.matches(name));
            methods.extend(all.into_iter().filter(|method| is_chosen(&method.name)).map(|method| NotCompiled {
                collection: member.name.clone(),
                name: method.name,
                reason: method.reason,
                missing_dependency: method.missing_dependency,
                ..NotCompiled::default()
            }));
        }
        Ok(methods)
    }

    /// Warnings for a command whose output has no place for [`sources`](Self::sources).
    pub fn notes(&self) -> Vec<String> {
        let cut_off = self.members.iter().filter(|member| member.collection.is_cut_off());
        cut_off
            .map(|m| format!("{} is cut off: only its first {} contexts are there.", m.name, m.collection.len()))
            .collect()
    }

    /// The patterns or the ranges that match nothing, as arguments. Those may be typing errors, which narrow a gate.
    fn unmatched_selection(&self, mut patterns: Option<UnmatchedPatterns>) -> Result<Option<String>> {
        if let Some(patterns) = &mut patterns {
            self.not_compiled()?.iter().for_each(|method| _ = patterns.matches(&method.name));
        }
        let last = self.members.iter().map(|member| member.collection.len() as u32).max().unwrap_or(0);
        let ranges = self.selection.contexts.as_ref().and_then(|set| set.wholly_after(last));
        let patterns = patterns.and_then(UnmatchedPatterns::rest);
        Ok(patterns.map(|patterns| format!("-m {patterns}")).or(ranges.map(|ranges| format!("-c {ranges}"))))
    }

    fn no_match(&self, selection: Option<String>) -> String {
        let place = match &self.members[..] {
            [only] => format!("{} has {} contexts", only.name, only.collection.len()),
            all => format!("the collections have {} contexts", all.iter().map(|m| m.collection.len()).sum::<usize>()),
        };
        match selection {
            Some(selection) => format!("no context matches {selection} ({place}; `mcs list` names them)"),
            None => format!("there is nothing to replay: {place}"),
        }
    }
}

impl Member {
    pub fn digest(&self) -> String {
        format!("{:016x}", self.collection.content_hash())
    }

    pub fn interface_of(&self, index: u32) -> Result<&'static Interface> {
        let number = self.collection.process_of(index as usize).with_context(|| self.unreadable())?;
        Ok(self.collection.processes().nth(number).expect("a context's process exists").interface())
    }

    /// What reports call the contexts with these indices.
    pub fn ids(&self, indices: &[u32]) -> Result<Vec<ContextId>> {
        Ok(self.describe(indices)?.into_iter().map(|(id, _)| id).collect())
    }

    /// The same, each with the size of the code that was recorded, if there was any.
    pub fn describe(&self, indices: &[u32]) -> Result<Vec<(ContextId, Option<u64>)>> {
        let describe = |(summary, index): (Result<Summary, _>, &u32)| {
            let Summary { name, tier, bytes, code_size, .. } = summary?;
            let id = ContextId {
                collection: self.name.clone(),
                context: index + 1,
                name,
                tier: tier.name().into(),
                min_opts: tier.is_min_opts(),
                context_bytes: bytes,
            };
            Ok((id, code_size.map(u64::from)))
        };
        let summaries = self.collection.summaries_of(indices.iter().map(|&index| index as usize));
        let described: Result<_, jit_collections::Error> = summaries.zip(indices).map(describe).collect();
        described.with_context(|| self.unreadable())
    }

    /// The start of a message about damage.
    pub fn unreadable(&self) -> String {
        unreadable(self.path.as_deref())
    }
}

pub fn unreadable(path: Option<&Path>) -> String {
    format!("cannot read {}", path.unwrap_or(Path::new("the bundled collection")).display())
}

fn interfaces_of(members: &[Member]) -> Result<Vec<&'static Interface>> {
    let mut needed = Vec::new();
    for member in members {
        let recorded = Vec::from_iter(member.collection.processes().map(|process| process.interface()));
        let is_mixed = recorded.windows(2).any(|pair| pair[0] != pair[1]);
        for &index in member.chosen.iter().take(if is_mixed { usize::MAX } else { 1 }) {
            let interface = member.interface_of(index)?;
            needed.extend((!needed.contains(&interface)).then_some(interface));
        }
    }
    Ok(Interface::all().iter().copied().filter(|known| needed.contains(known)).collect())
}

fn choose(
    collection: &Collection,
    selection: &SelectionArgs,
    patterns: Option<&mut UnmatchedPatterns>,
) -> Result<Vec<u32>> {
    let count = collection.len() as u32;
    let by_number: Vec<u32> = match &selection.contexts {
        Some(set) => set.up_to(count).map(|number| number - 1).collect(),
        None => (0..count).collect(),
    };
    let Some(patterns) = patterns else { return Ok(by_number) };
    let mut chosen = Vec::new();
    for (summary, &index) in collection.summaries_of(by_number.iter().map(|&index| index as usize)).zip(&by_number) {
        if patterns.matches(&summary?.name) {
            chosen.push(index);
        }
    }
    Ok(chosen)
}

/// Each file once, in the order given. `None` is the bundled collection.
fn find_collections(args: &CorpusArgs) -> Result<Vec<Option<PathBuf>>> {
    if args.collections.is_empty() {
        ensure!(args.filter.is_empty(), "--filter chooses among collections, and none was named");
        return Ok(vec![None]);
    }
    let mut found = Vec::new();
    for path in &args.collections {
        let before = found.len();
        if path.is_dir() {
            search(path, &mut found)?
        } else {
            found.push(path.clone())
        }
        ensure!(found.len() > before, "there is no .{EXTENSION} file in {}", path.display());
    }
    let mut seen = std::collections::BTreeSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    let contains = |path: &Path, text: &String| path.to_string_lossy().to_lowercase().contains(&text.to_lowercase());
    found.retain(|path| args.filter.is_empty() || args.filter.iter().any(|text| contains(path, text)));
    let is_unmatched = |text: &&String| !found.iter().any(|path| contains(path, text));
    let unmatched: Vec<_> = args.filter.iter().filter(is_unmatched).map(String::as_str).collect();
    ensure!(unmatched.is_empty(), "no collection's path contains {}", unmatched.join(" or "));
    Ok(found.into_iter().map(Some).collect())
}

fn search(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let is_collection = |path: &PathBuf| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(EXTENSION));
    found.extend(input::files_under(folder)?.into_iter().filter(is_collection));
    Ok(())
}

/// A collection goes by its file's stem or, if another has the same, by its whole path.
fn names(paths: &[Option<PathBuf>]) -> Vec<String> {
    let name = |path: &Option<PathBuf>| {
        let Some(path) = path else { return BUNDLED_NAME.to_owned() };
        let namesakes = paths.iter().flatten().filter(|other| other.file_stem() == path.file_stem()).count();
        path.file_stem().filter(|_| namesakes == 1).unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
    };
    paths.iter().map(name).collect()
}
