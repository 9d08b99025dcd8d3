//! The methods of the assemblies, and the steps that compile them. `collections/pmi/Plan.cs` describes the lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jit_ee::Token;

use super::assemblies::Assembly;
use super::launcher::Launcher;
use crate::os::process;

#[derive(Default)]
pub struct Plan {
    /// The lines that say how to load the assemblies.
    pub loading: String,
    pub methods: BTreeMap<MethodId, Method>,
    pub steps: Vec<Step>,
    pub notes: Notes,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MethodId {
    /// An index into the driver's assemblies.
    pub assembly: usize,
    pub token: Token,
}

pub struct Method {
    pub name: String,
    /// Nothing if the runtime writes the IL, as for a P/Invoke.
    pub il_digest: Option<u64>,
}

/// One instantiation of a method.
pub struct Step {
    pub method: MethodId,
    type_arguments: String,
}

/// What went wrong.
#[derive(Default)]
pub struct Notes {
    /// Each method's first failure that hides code, or else its first. Another of its instantiations may have been compiled.
    pub failures: BTreeMap<MethodId, Failure>,
    /// The assemblies that were not found.
    pub missing: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Failure {
    pub reason: String,
    pub missing_dependency: Option<String>,
    /// Whether a real run may have code here. It has none for an instantiation that the runtime rejects.
    pub hides_code: bool,
}

impl Plan {
    pub fn make(launcher: &Launcher, assemblies: &[Assembly], references: &[PathBuf]) -> Result<Self> {
        let mut command = launcher.command("plan");
        for assembly in assemblies {
            command.arg(&assembly.path).arg(&assembly.mvid);
        }
        Self::read(&process::output(command.arg("--").args(references)).context("cannot list the methods")?)
    }

    /// Reads what the driver wrote, and fails if that tells of an error.
    pub fn read(text: &str) -> Result<Self> {
        let mut plan = Self::default();
        for line in text.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["subject" | "reference" | "initializer" | "module", ..] => plan.loading.extend([line, "\n"]),
                ["method", assembly, token, name, digest] => {
                    let method = Method { name: name.into(), il_digest: digest.parse().ok() };
                    plan.methods.insert(MethodId::parse(assembly, token)?, method);
                }
                ["compile", assembly, token, types] => {
                    plan.steps.push(Step { method: MethodId::parse(assembly, token)?, type_arguments: types.into() });
                }
                ["failed", assembly, token, dependency, reason] => {
                    let hides_code = !dependency.is_empty();
                    let missing_dependency = hides_code.then(|| dependency.into());
                    let failure = Failure { reason: reason.into(), missing_dependency, hides_code };
                    plan.notes.fail(MethodId::parse(assembly, token)?, failure);
                }
                ["missing", name] => _ = plan.notes.missing.insert(name.into()),
                ["warning", text] => _ = plan.notes.warnings.insert(text.into()),
                ["error", text] => bail!("{text}"),
                _ => {}
            }
        }
        Ok(plan)
    }

    pub fn name(&self, step: &Step) -> &str {
        &self.methods[&step.method].name
    }

    /// The steps that compile a static constructor or a module initialiser.
    pub fn constructors(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| self.name(step).ends_with(":.cctor()"))
    }
}

impl MethodId {
    fn parse(assembly: &str, token: &str) -> Result<Self> {
        Ok(Self { assembly: assembly.parse()?, token: token.parse()? })
    }
}

/// The fields of its line, after the kind.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\t{}\t{}", self.method.assembly, self.method.token, self.type_arguments)
    }
}

impl Notes {
    pub fn fail(&mut self, method: MethodId, failure: Failure) {
        if self.failures.get(&method).is_none_or(|first| failure.hides_code && !first.hides_code) {
            self.failures.insert(method, failure);
        }
    }

    pub fn extend(&mut self, later: Self) {
        later.failures.into_iter().for_each(|(method, failure)| self.fail(method, failure));
        self.missing.extend(later.missing);
        self.warnings.extend(later.warnings);
    }
}

impl Failure {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), missing_dependency: None, hides_code: true }
    }
}
