//! Has a runtime print the code of a plan's methods itself. That needs no knowledge of its JIT's interface.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::plan::{Allocated, Plan};
use super::prepare::{Effort, Witness};
use crate::os::NamelessFile;

/// Linux takes no longer variable than 128 KiB.
const MAX_PATTERN_BYTES: usize = 100_000;

pub struct Printer<'a> {
    /// Without their `DOTNET_`.
    settings: &'a [(String, String)],
    patterns: String,
    /// One for each process.
    listings: RefCell<Vec<NamelessFile>>,
}

impl<'a> Printer<'a> {
    pub fn new(plan: &Plan, settings: &'a [(String, String)]) -> Self {
        let outermost =
            |name: &str| format!("{}*:*", name.split([':', '+', '[', '`']).next().unwrap_or(name).replace(' ', "?"));
        let classes: BTreeSet<_> = plan.methods.values().map(|method| outermost(&method.name)).collect();
        let patterns = Some(Vec::from_iter(classes).join(" ")).filter(|text| text.len() <= MAX_PATTERN_BYTES);
        Self { settings, patterns: patterns.unwrap_or_else(|| "*".into()), listings: RefCell::default() }
    }

    /// All that was printed, with names in place of the handles of `allocated` classes.
    pub fn text(self, allocated: &[Allocated]) -> Result<String> {
        let mut text = String::new();
        for file in self.listings.into_inner() {
            let path = file.path();
            let own = allocated.iter().filter(|class| class.listing == path);
            let names: HashMap<_, _> = own.map(|class| (class.line, &class.name)).collect();
            let printed = fs::read(&path).context("cannot read what the runtime printed")?;
            for (number, line) in String::from_utf8_lossy(&printed).lines().enumerate() {
                match names.get(&number).zip(line.split_once("0x")) {
                    Some((name, (start, _))) => text.extend([start, name, "\n"]),
                    None => text.extend([line, "\n"]),
                }
            }
        }
        Ok(text)
    }
}

impl Witness for Printer<'_> {
    fn attach(&self, command: &mut Command, _: Effort) -> Result<Option<NamelessFile>> {
        let listing = NamelessFile::in_memory(c"listings", &[])?;
        command.env("DOTNET_JitAlignLoops", "0");
        command.envs(self.settings.iter().map(|(name, value)| (format!("DOTNET_{name}"), value)));
        command.env("DOTNET_JitDisasm", &self.patterns).env("DOTNET_JitStdOutFile", listing.path());
        // These would change the text's form.
        for setting in ["JitDisasmDiffable", "JitDisasmSummary", "JitDisasmWithCodeBytes"] {
            command.env(format!("DOTNET_{setting}"), "0");
        }
        self.listings.borrow_mut().push(listing);
        Ok(None)
    }

    fn orders(&self) -> &str {
        "name-types\n"
    }
}
