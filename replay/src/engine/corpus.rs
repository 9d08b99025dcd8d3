//! The collections that a command was given, and the contexts chosen from them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jit_collections::{Collection, Summary};
use jit_reports::{ContextId, Shards, Source};

use crate::engine::select::SelectionArgs;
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
    selection: SelectionArgs,
}

/// Opens the file at `path`, or with none, the bundled collection.
pub fn open_collection(path: Option<&Path>) -> Result<Collection> {
    path.map_or_else(|| Collection::from_bytes(BUNDLED), Collection::open).with_context(|| unreadable(path))
}

impl Corpus {
    /// Fails if nothing is chosen, unless that is only because this shard is empty.
    pub fn open(args: &CorpusArgs) -> Result<Self> {
        let paths = find_collections(args)?;
        let mut members = Vec::new();
        for (name, path) in names(&paths).into_iter().zip(paths) {
            let collection = open_collection(path.as_deref())?;
            let chosen = choose(&collection, &args.selection).with_context(|| unreadable(path.as_deref()))?;
            members.push(Member { name, path, collection, chosen });
        }
        let mut corpus = Self { members, selection: args.selection.clone() };
        if corpus.chosen_count() == 0 {
            bail!(corpus.why_nothing_is_chosen());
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

    /// What a report's reader should know about the collections.
    pub fn notes(&self) -> Vec<String> {
        let cut_off = self.members.iter().filter(|member| member.collection.is_cut_off());
        cut_off
            .map(|m| format!("{} is cut off: only its first {} contexts are there.", m.name, m.collection.len()))
            .collect()
    }

    fn why_nothing_is_chosen(&self) -> String {
        let place = match &self.members[..] {
            [only] => format!("{} has {} contexts", only.name, only.collection.len()),
            all => format!("the collections have {} contexts", all.iter().map(|m| m.collection.len()).sum::<usize>()),
        };
        match self.selection_text() {
            Some(selection) => format!("no context matches {selection} ({place}; `mcs list` names them)"),
            None => format!("there is nothing to replay: {place}"),
        }
    }
}

impl Member {
    pub fn digest(&self) -> String {
        format!("{:016x}", self.collection.content_hash())
    }

    /// What reports call the contexts with these indices.
    pub fn ids(&self, indices: &[u32]) -> Result<Vec<ContextId>> {
        let id = |(summary, index): (Result<Summary, _>, &u32)| {
            let Summary { name, tier, bytes, .. } = summary?;
            let (collection, context, min_opts) = (self.name.clone(), index + 1, tier.is_min_opts());
            Ok(ContextId { collection, context, name, tier: tier.name().into(), min_opts, context_bytes: bytes })
        };
        let summaries = self.collection.summaries_of(indices.iter().map(|&index| index as usize));
        summaries.zip(indices).map(id).collect::<Result<_, jit_collections::Error>>().with_context(|| self.unreadable())
    }

    /// The start of a message about damage.
    pub fn unreadable(&self) -> String {
        unreadable(self.path.as_deref())
    }
}

pub fn unreadable(path: Option<&Path>) -> String {
    format!("cannot read {}", path.unwrap_or(Path::new("the bundled collection")).display())
}

fn choose(collection: &Collection, selection: &SelectionArgs) -> Result<Vec<u32>> {
    let count = collection.len() as u32;
    let by_number: Vec<u32> = match &selection.contexts {
        Some(set) => set.up_to(count).map(|number| number - 1).collect(),
        None => (0..count).collect(),
    };
    let Some(patterns) = &selection.methods else { return Ok(by_number) };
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
    ensure!(!found.is_empty(), "no collection's path contains {}", args.filter.join(" or "));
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
