//! The methods of the assemblies, and the steps that compile them. `collections/pmi/Plan.cs` describes the lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use jit_ee::Token;

use super::Driver;
use super::description::Description;
use crate::os::process;

#[derive(Clone, Default)]
pub struct Plan {
    /// The lines that say how to load the assemblies.
    pub loading: String,
    pub methods: BTreeMap<MethodId, Method>,
    pub steps: Vec<Step>,
    /// The static constructors and module initialisers to run first, if the assemblies' code may run.
    pub constructors: Option<Vec<Step>>,
    pub notes: Notes,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodId {
    /// An index into the driver's assemblies.
    pub assembly: usize,
    pub token: Token,
}

#[derive(Clone)]
pub struct Method {
    pub name: String,
    /// Nothing if the runtime writes the IL, as for a P/Invoke.
    pub il_digest: Option<u64>,
}

/// One instantiation of a method.
#[derive(Clone)]
pub struct Step {
    pub method: MethodId,
    /// In a plan that comes with a description, it has the type arguments. Its signature never has.
    pub name: String,
    type_arguments: String,
}

/// What went wrong, and what else the driver has to tell.
#[derive(Clone, Default)]
pub struct Notes {
    /// Each method's first failure that hides code, or else its first. Another of its instantiations may have been compiled.
    pub failures: BTreeMap<MethodId, Failure>,
    /// The assemblies that were not found.
    pub missing: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
    pub allocated: Vec<Allocated>,
}

/// The class whose handle a line of a printed listing loads for an allocation.
#[derive(Clone)]
pub struct Allocated {
    pub listing: PathBuf,
    /// From 0.
    pub line: usize,
    pub name: String,
    pub is_value_type: bool,
}

#[derive(Clone)]
pub struct Failure {
    pub reason: String,
    pub missing_dependency: Option<String>,
    /// Whether a real run may have code here. It has none for an instantiation that the runtime rejects.
    pub hides_code: bool,
}

impl Plan {
    /// `command` is the driver's, with a verb that plans.
    pub(super) fn make(mut command: Command, driver: &Driver, description: Option<&mut Description>) -> Result<Self> {
        for assembly in &driver.assemblies {
            command.arg(&assembly.path).arg(&assembly.mvid);
        }
        let text = process::output(command.arg("--").args(&driver.references)).context("cannot list the methods")?;
        Self::read(&text, description)
    }

    /// Reads what the driver wrote, and fails if that tells of an error.
    pub(super) fn read(text: &str, mut description: Option<&mut Description>) -> Result<Self> {
        let mut plan = Self::default();
        for line in text.lines() {
            let fields: Vec<_> = line.split('\t').collect();
            description.iter_mut().try_for_each(|description| description.read(&fields))?;
            match fields[..] {
                ["subject" | "reference" | "initializer" | "module", ..] => plan.loading.extend([line, "\n"]),
                ["method", assembly, token, name, digest] => {
                    let method = Method { name: name.into(), il_digest: digest.parse().ok() };
                    plan.methods.insert(MethodId::parse(assembly, token)?, method);
                }
                ["compile", assembly, token, types, ref instantiation @ ..] => {
                    let method = MethodId::parse(assembly, token)?;
                    let mut name = plan.methods.get(&method).context("a step has no method")?.name.clone();
                    if let Some((start, signature)) = instantiation.first().zip(name.find('(')) {
                        name.replace_range(..signature, start);
                    }
                    plan.steps.push(Step { method, name, type_arguments: types.into() });
                }
                ["allocated", listing, line, kind, name] => plan.notes.allocated.push(Allocated {
                    listing: listing.into(),
                    line: line.parse()?,
                    name: name.into(),
                    is_value_type: kind == "value",
                }),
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

    /// Has the static constructors run, also those of the methods that are left out later.
    pub fn run_constructors(&mut self) {
        self.constructors = Some(self.steps.iter().filter(|step| step.name.ends_with(":.cctor()")).cloned().collect());
    }

    /// Leaves out every other method.
    pub fn retain(&mut self, is_wanted: impl Fn(&MethodId) -> bool) {
        self.methods.retain(|method, _| is_wanted(method));
        self.steps.retain(|step| is_wanted(&step.method));
    }
}

impl MethodId {
    pub(super) fn parse(assembly: &str, token: &str) -> Result<Self> {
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
        self.allocated.extend(later.allocated);
    }
}

impl Failure {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), missing_dependency: None, hides_code: true }
    }
}
