//! `collect --pmi`: having the runtime compile every method of some assemblies, and accounting for each.
//!
//! A C# driver (`collections/pmi`) does the work in three runs. It says what the files are ([`assemblies`]), lists their
//! methods and chooses instantiations ([`plan`]), and then compiles them ([`prepare`]), under the recorder or for the
//! runtime to print ([`printer`]).

mod assemblies;
pub mod description;
mod launcher;
mod plan;
mod prepare;
mod printer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use jit_collections::live::RecordPlan;
use jit_collections::{Assemblies, NotCompiled};
use jit_ee::Token;

use self::assemblies::Assembly;
pub use self::assemblies::PassedOver;
use self::description::{AssemblyFacts, Description};
use self::launcher::Launcher;
use self::plan::Failure;
pub use self::plan::{MethodId, Plan, Step};
use self::prepare::{Effort, Witness};
use self::printer::Printer;
use super::Recorder;
use crate::host::dotnet::Dotnet;
use crate::os::{NamelessFile, process};

/// The only assemblies whose code the driver runs while it is recorded.
const DRIVERS_ASSEMBLIES: [&str; 2] = ["Pmi", "System.Private.CoreLib"];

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

/// What a runtime printed of a plan's methods.
pub struct Printed {
    /// JitDisasm's listings.
    pub text: String,
    /// Which of the classes that it names are value types.
    pub value_types: BTreeSet<String>,
}

struct Recording<'a> {
    recorder: &'a Recorder,
    plan: RecordPlan,
}

impl Witness for Recording<'_> {
    fn attach(&self, command: &mut Command, effort: Effort) -> Result<Option<NamelessFile>> {
        let plan = match effort {
            Effort::Full => self.plan.clone(),
            Effort::Plain => RecordPlan { survey: false, rehearsals: Vec::new(), ..self.plan.clone() },
        };
        self.recorder.attach(command, plan).map(Some)
    }
}

/// Writes the libraries of a NuGet package to `folder`, in a subfolder for each target framework.
pub fn unpack(dotnet: Dotnet, package: &Path, folder: &Path) -> Result<()> {
    let unpacked = process::output(Launcher::install(dotnet)?.command("unpack").arg(package).arg(folder));
    unpacked.map(drop).with_context(|| format!("cannot read {}", package.display()))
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

    /// Whether any code of the assemblies runs while the driver carries out `plan`.
    pub fn runs_code(&self, plan: &Plan) -> bool {
        let is_drivers =
            |assembly: &Assembly| DRIVERS_ASSEMBLIES.iter().any(|own| own.eq_ignore_ascii_case(&assembly.name));
        plan.constructors.is_some() || self.assemblies.iter().any(is_drivers)
    }

    /// Plans, and reads what the metadata and the PDBs say. If there are `globs`, each a `Class:Method`, the methods
    /// that match none of them may be left out of both.
    pub fn describe(&self, globs: &[String]) -> Result<(Plan, Description)> {
        let named = |assembly: &Assembly| AssemblyFacts { name: assembly.name.clone(), ..AssemblyFacts::default() };
        let mut description =
            Description { assemblies: self.assemblies.iter().map(named).collect(), ..Default::default() };
        let mut command = self.launcher.command("describe");
        command.arg(globs.join("\n"));
        Ok((Plan::make(command, self, Some(&mut description))?, description))
    }

    /// Records every method. The order of the contexts is the same in every recording of the same assemblies.
    pub fn record(&self, recorder: &Recorder) -> Result<Recorded> {
        let mut plan = Plan::make(self.launcher.command("plan"), self, None)?;
        if recorder.plan.static_values {
            plan.run_constructors();
        }
        self.record_plan(plan, recorder)
    }

    pub fn record_plan(&self, mut plan: Plan, recorder: &Recorder) -> Result<Recorded> {
        let mut recording = Recording { recorder, plan: RecordPlan { skips_failures: true, ..recorder.plan.clone() } };
        if recording.plan.assemblies.is_empty() {
            recording.plan.assemblies = self.assemblies.iter().map(|assembly| assembly.name.clone()).collect();
        }
        plan.notes.extend(prepare::run(self, &plan, &recording)?);
        let mut recorded = self.account(plan, &recorder.definitions()?);
        let is_wanted = |name: &str| recording.plan.assemblies.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
        recorded.subject.not_compiled.retain(|method| is_wanted(&method.assembly));
        Ok(recorded)
    }

    /// Has the runtime print the code, under `settings`. What went wrong is added to the plan's notes.
    pub fn print(&self, plan: &mut Plan, settings: &[(String, String)]) -> Result<Printed> {
        let printer = Printer::new(plan, settings);
        let notes = prepare::run(self, plan, &printer)?;
        let text = printer.text(&notes.allocated)?;
        let value_types =
            notes.allocated.iter().filter(|class| class.is_value_type).map(|class| class.name.clone()).collect();
        plan.notes.extend(notes);
        Ok(Printed { text, value_types })
    }

    /// Accounts for each method of a plan that has been carried out, and of which those `compiled` have code.
    pub fn account(&self, plan: Plan, compiled: &BTreeSet<(String, Token)>) -> Recorded {
        let not_compiled = self.not_compiled(&plan, compiled);
        let mut warnings = Vec::from_iter(plan.notes.warnings);
        if !plan.notes.missing.is_empty() {
            let missing = Vec::from_iter(plan.notes.missing).join(", ");
            warnings.insert(0, format!("cannot find {missing}; name its folder with --reference"));
        }
        Recorded { subject: Assemblies { not_compiled, ..self.subject() }, warnings }
    }

    /// Goes by the contexts that there are, since the runtime can pass over a method without a word. A context for
    /// one instantiation does not stand for another that was lost.
    fn not_compiled(&self, plan: &Plan, recorded: &BTreeSet<(String, Token)>) -> Vec<NotCompiled> {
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
