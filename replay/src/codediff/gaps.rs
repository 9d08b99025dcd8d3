//! What either build holds that could not be compared, and whether it could hide a change.

use std::collections::BTreeMap;
use std::path::Path;

use jit_collections::NotCompiled as Recorded;
use jit_reports::{Affected, ContextId, NotCompiled, Sides, UnreadFile};

use super::names::without_ordinals;
use crate::host::cache;

/// A file of one build that was not read.
#[derive(Clone, Hash)]
pub struct Unread {
    /// From the folder that the user named.
    path: String,
    reason: String,
    contents: Contents,
}

#[derive(Clone, PartialEq, Hash)]
enum Contents {
    Digest(String),
    /// The file could not be read at all.
    Unknown,
    /// It is hidden, as those of an editor or of version control are.
    Irrelevant,
}

impl Unread {
    pub fn new(folder: &Path, path: &Path, reason: String) -> Self {
        let is_hidden = path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        let contents = if is_hidden { Contents::Irrelevant } else { Contents::of(&folder.join(path)) };
        Self { path: path.display().to_string(), reason, contents }
    }
}

impl Contents {
    fn of(file: &Path) -> Self {
        let bytes = file.is_file().then(|| std::fs::read(file).ok()).flatten();
        bytes.map_or(Self::Unknown, |bytes| Self::Digest(cache::key(&bytes)))
    }
}

pub fn unread_files(builds: Sides<Vec<Unread>>) -> Vec<UnreadFile> {
    let report = |Unread { path, reason, contents }, side, is_same: bool| {
        let changed = contents == Contents::Unknown || (contents != Contents::Irrelevant && !is_same);
        UnreadFile { path, reason, side, changed }
    };
    let mut old: BTreeMap<_, _> = builds.base.into_iter().map(|file| (file.path.clone(), file)).collect();
    let mut files = Vec::new();
    for new in builds.diff {
        let in_base = old.remove(&new.path);
        let side = if in_base.is_some() { Affected::Both } else { Affected::Diff };
        let is_same = in_base.is_some_and(|old| old.contents == new.contents);
        files.push(report(new, side, is_same));
    }
    files.extend(old.into_values().map(|file| report(file, Affected::Base, false)));
    files
}

/// A method is unchanged only if neither build compiled it, and its IL is the same once the tokens are resolved.
pub fn not_compiled(builds: Sides<Vec<Recorded>>) -> Vec<NotCompiled> {
    let mut old = BTreeMap::<_, Vec<_>>::new();
    builds.base.into_iter().for_each(|method| old.entry(without_ordinals(&method.name)).or_default().push(method));
    let mut methods = Vec::new();
    for new in builds.diff {
        let namesakes = old.entry(without_ordinals(&new.name)).or_default();
        let same = namesakes.iter().position(|old| old.il_digest == new.il_digest);
        methods.push(match same.or(namesakes.len().checked_sub(1)).map(|index| namesakes.remove(index)) {
            None => changed(new, Affected::Diff),
            Some(old) => {
                let telling =
                    if new.missing_dependency.is_none() && old.missing_dependency.is_some() { old } else { new };
                NotCompiled { changed: same.is_none(), ..changed(telling, Affected::Both) }
            }
        });
    }
    methods.extend(old.into_values().flatten().map(|method| changed(method, Affected::Base)));
    methods
}

pub fn changed(method: Recorded, side: Affected) -> NotCompiled {
    let Recorded { assembly, name, reason, missing_dependency, .. } = method;
    NotCompiled { collection: assembly, name, reason, side, changed: true, missing_dependency }
}

/// A method that has a context, and for which the JIT gave no code.
pub fn without_code(id: ContextId, reason: &str) -> NotCompiled {
    NotCompiled {
        collection: id.collection,
        name: id.name,
        reason: reason.into(),
        changed: true,
        ..NotCompiled::default()
    }
}
