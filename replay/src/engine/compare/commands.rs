//! The commands that a comparison suggests: to record what it missed, and to look at one context again.

use std::path::Path;

use anyhow::{Context, Result};
use jit_collections::Origin;
use jit_reports::Sides;

use super::CompareArgs;
use crate::engine::corpus::{Corpus, Member};
use crate::engine::jits::{Jit, JitOption, shell_word};

/// It stands for the program that was recorded, which a collection does not keep.
const PROGRAM: &str = "COMMAND...";

impl CompareArgs {
    /// A shell command that runs the command `verb` with `jits` on the context `number` of `member`.
    pub fn command_for_one(&self, verb: &str, jits: &Sides<Jit>, member: &Member, number: u32) -> String {
        let mut words = vec!["jit-replay".to_owned(), verb.to_owned()];
        words.extend(member.path.as_deref().map(path_word));
        let mut add = |flag: &str, value: Option<String>| {
            words.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]))
        };
        add("-c", Some(number.to_string()));
        for (side, jit) in jits.named() {
            add(&format!("--{side}"), Some(jit.name.to_string()));
            let options = jit.subject(self.jits.target).options.into_iter();
            options.for_each(|option| add(&format!("--{side}-option"), Some(option)));
        }
        add("--target", self.jits.target.map(|target| target.to_string()));
        add("--repo", self.jits.repo.as_deref().map(path_word));
        add("--dotnet", self.jits.dotnet.as_deref().map(path_word));
        words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
    }

    /// A shell command that heals `corpus` for both sides. It covers every shard, so that all shards name the same one.
    pub fn repair_command(&self, corpus: &Corpus) -> Result<String> {
        let mut words = vec!["jit-replay".to_owned(), "asmdiffs".to_owned()];
        words.extend(corpus.members.iter().filter_map(|member| member.path.as_deref()).map(path_word));
        let texts = |options: &[JitOption]| options.iter().map(JitOption::to_string).collect();
        let selection = &self.corpus.selection;
        let flags: [(&str, Vec<String>); 10] = [
            ("--base", self.base.iter().map(ToString::to_string).collect()),
            ("--diff", self.diff.iter().map(ToString::to_string).collect()),
            ("--option", texts(&self.jits.options)),
            ("--base-option", texts(&self.base_option)),
            ("--diff-option", texts(&self.diff_option)),
            ("--target", self.jits.target.iter().map(ToString::to_string).collect()),
            ("--repo", self.jits.repo.iter().map(|path| path_word(path)).collect()),
            ("--dotnet", self.jits.dotnet.iter().map(|path| path_word(path)).collect()),
            ("-m", selection.methods.iter().map(ToString::to_string).collect()),
            ("-c", selection.contexts.iter().map(ToString::to_string).collect()),
        ];
        for (flag, values) in flags {
            words.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        words.push("--heal".into());
        let origins = corpus.members.iter().map(origins).collect::<Result<Vec<_>>>()?;
        if origins.iter().flatten().any(|origin| origin.assemblies.is_none()) {
            words.extend(["--", PROGRAM].map(String::from));
        }
        Ok(words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
    }
}

/// A note for each collection that the command cannot heal as it is.
pub fn obstacles(corpus: &Corpus) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for member in &corpus.members {
        if member.path.is_none() {
            notes.push("The bundled collection is part of this program, so run --heal on a copy of its file.".into());
        } else if origins(member)?.is_empty() {
            notes.push(format!("{} does not say how it was recorded, so --heal needs a new recording.", member.name));
        }
    }
    Ok(notes)
}

fn origins(member: &Member) -> Result<Vec<Origin>> {
    member.collection.origins().with_context(|| member.unreadable())
}

/// A path that cannot be taken for a flag.
fn path_word(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}
