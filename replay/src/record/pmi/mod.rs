//! `collect --pmi`: having the runtime compile every method of some assemblies, and accounting for each.
//!
//! A C# driver (`collections/pmi`) does the work in three runs. It says what the files are ([`assemblies`]), lists their
//! methods and chooses instantiations ([`plan`]), and then, under the recorder, compiles them ([`prepare`]).

mod assemblies;
mod launcher;
mod plan;
mod prepare;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jit_collections::live::RecordPlan;
use jit_collections::{Assemblies, NotCompiled};
use jit_ee::Token;

use self::assemblies::Assembly;
pub use self::assemblies::PassedOver;
use self::launcher::Launcher;
use self::plan::{Failure, Plan};
use super::Recorder;
use crate::host::dotnet::Dotnet;

pub struct Driver {
    launcher: Launcher,
    assemblies: Vec<Assembly>,
    references: Vec<PathBuf>,
    /// The files in the named folders that look like assemblies and are not compiled.
    pub passed_over: Vec<PassedOver>,
}

/// What is known once the methods are recorded.
pub struct Recorded {
    pub subject: Assemblies,
    pub warnings: Vec<String>,
}

impl Driver {
    pub fn new(dotnet: Dotnet, named: &[PathBuf], references: &[PathBuf]) -> Result<Self> {
        let absolute = |path: &PathBuf| path.canonicalize().with_context(|| format!("cannot read {}", path.display()));
        let references = references.iter().map(absolute).collect::<Result<_>>()?;
        let launcher = Launcher::install(dotnet)?;
        let (assemblies, passed_over) = assemblies::find(&launcher, named)?;
        Ok(Self { launcher, assemblies, references, passed_over })
    }

    /// What a collection remembers of the assemblies, short of what a recording finds out.
    pub fn subject(&self) -> Assemblies {
        let framework = self.launcher.framework().canonicalize().ok();
        let file = |Assembly { name, mvid, path }: &Assembly| jit_collections::Assembly {
            name: name.clone(),
            mvid: mvid.clone(),
            path: (path.parent() != framework.as_deref()).then(|| path.display().to_string()),
        };
        Assemblies {
            files: self.assemblies.iter().map(file).collect(),
            references: self.references.iter().map(|path| path.display().to_string()).collect(),
            not_compiled: Vec::new(),
        }
    }

    /// The order of the contexts is the same in every recording of the same assemblies.
    pub fn record(&self, recorder: &Recorder) -> Result<Recorded> {
        let mut recording = RecordPlan { skips_failures: true, ..recorder.plan.clone() };
        if recording.assemblies.is_empty() {
            recording.assemblies = self.assemblies.iter().map(|assembly| assembly.name.clone()).collect();
        }
        let mut plan = Plan::make(&self.launcher, &self.assemblies, &self.references)?;
        let notes = prepare::run(self, &plan, recorder, &recording)?;
        plan.notes.extend(notes);
        let not_compiled = self.not_compiled(&plan, &recording, &recorder.definitions()?);
        let mut warnings = Vec::from_iter(plan.notes.warnings);
        if !plan.notes.missing.is_empty() {
            let missing = Vec::from_iter(plan.notes.missing).join(", ");
            warnings.insert(0, format!("cannot find {missing}; name its folder with --reference"));
        }
        Ok(Recorded { subject: Assemblies { not_compiled, ..self.subject() }, warnings })
    }

    /// Goes by the contexts that there are, since the runtime can pass over a method without a word. A context for
    /// one instantiation does not stand for another that was lost.
    fn not_compiled(
        &self,
        plan: &Plan,
        recording: &RecordPlan,
        recorded: &BTreeSet<(String, Token)>,
    ) -> Vec<NotCompiled> {
        let unexplained = Failure::because("the runtime did not give it to the JIT");
        let mut not_compiled = Vec::new();
        for (id, method) in &plan.methods {
            let assembly = &self.assemblies[id.assembly].name;
            let failure = plan.notes.failures.get(id);
            // A context names its assembly, which does not tell two files of one name apart.
            let is_ambiguous = || self.assemblies.iter().filter(|other| other.name == *assembly).count() > 1;
            let is_compiled = recorded.contains(&(assembly.clone(), id.token))
                && !failure.is_some_and(|failure| failure.hides_code || is_ambiguous());
            if let Some(il_digest) = method.il_digest
                && !is_compiled
                && recording.assemblies.iter().any(|wanted| wanted.eq_ignore_ascii_case(assembly))
            {
                let Failure { reason, missing_dependency, .. } = failure.unwrap_or(&unexplained).clone();
                let name = method.name.clone();
                not_compiled.push(NotCompiled {
                    assembly: assembly.clone(),
                    name,
                    reason,
                    missing_dependency,
                    il_digest,
                });
            }
        }
        not_compiled
    }
}

impl Recorded {
    /// A sentence that counts the methods without a context, if there are any.
    pub fn shortfall(&self) -> Option<String> {
        let NotCompiled { name, reason, .. } = self.subject.not_compiled.first()?;
        Some(match self.subject.not_compiled.len() {
            1 => format!("{name} was not compiled: {reason}"),
            count => format!("{count} methods were not compiled, such as {name}: {reason}"),
        })
    }
}
