//! What `codediff` and `check` are given to look at, and the route by which its code is had.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use jit_collections::MethodPatterns;

use super::build::Build;
use super::compiled::Compiler;
use super::facts::Facts;
use super::inputs::{Code, Input, InputArgs, Kind};
use super::jitdisasm::{self, Spelling};
use super::library::Library;
use super::printed;
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{JitArgs, JitName, JitOption};
use crate::engine::workers::WorkerArgs;
use crate::host::dotnet::Dotnet;
use crate::target::Target;

/// How to compile the user's code.
#[derive(Args)]
pub struct BuildArgs {
    /// Only methods that match, and what they call. As in JitDisasm: '[Class:]Method[(signature)]' with * and ?
    #[arg(short, long, value_name = "PATTERN")]
    pub methods: Option<MethodPatterns>,

    #[command(flatten)]
    pub inputs: InputArgs,

    /// core, ryujit, a library's path, git:REV or worktree [default: ryujit]
    #[arg(long, help_heading = "JITs")]
    jit: Option<JitName>,

    /// A setting for the JIT, which beats the recorded one. Integers are hexadecimal
    #[arg(long = "option", value_name = "K=V", help_heading = "JITs")]
    options: Vec<JitOption>,

    /// A machine to generate code for. Give it several times, or with commas, for several [default: this one]
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', help_heading = "JITs")]
    targets: Vec<Target>,

    /// The repository that a JIT named git:REV or worktree is built from [default: the current one]
    #[arg(long, value_name = "DIR", help_heading = "JITs")]
    repo: Option<PathBuf>,

    /// The .NET that compiles: an installation, or one runtime's folder in it [default: where .NET looks]
    #[arg(long, value_name = "PATH", help_heading = "JITs")]
    pub dotnet: Option<PathBuf>,

    #[command(flatten)]
    workers: WorkerArgs,
}

pub enum Subject {
    Listings(Input),
    Collections(Input),
    Library(Box<Library>),
}

#[derive(Clone, Copy)]
pub enum Route {
    /// Recorded, and replayed under our eyes.
    Replay,
    JitDisasm(Spelling),
}

/// One of the targets of a command.
pub struct Machine {
    target: Option<Target>,
    /// Nothing if it is the only one.
    pub name: Option<String>,
}

impl Route {
    /// Two builds can be compared only if they take the same route.
    pub fn for_all(libraries: &[&mut Library]) -> Self {
        let is_mixed = libraries.iter().any(|library| library.dotnet.major() != libraries[0].dotnet.major());
        match libraries.iter().all(|library| library.dotnet.interface().is_some()) {
            true => Self::Replay,
            false => Self::JitDisasm(if is_mixed { Spelling::Common } else { Spelling::Own }),
        }
    }
}

impl BuildArgs {
    pub fn open(&self, input: Input, dotnet: Option<&Path>) -> Result<Subject> {
        let name = &input.name;
        Ok(match input.kind {
            Kind::Listings => {
                let names_a_jit = self.jit.is_some() || !self.options.is_empty() || !self.targets.is_empty();
                ensure!(!names_a_jit, "listings are compiled already, so --jit, --option and --target do not apply");
                ensure!(!self.inputs.static_values, "listings are compiled already, so --static-values does not apply");
                Subject::Listings(input)
            }
            Kind::Code(Code::Collections) => {
                ensure!(!self.inputs.static_values, "{name} is recorded already: give --static-values to collect");
                Subject::Collections(input)
            }
            _ => Subject::Library(Box::new(Library::open(input, &self.inputs, Dotnet::find_any(dotnet)?, None)?)),
        })
    }

    pub fn machines(&self) -> Vec<Machine> {
        let mut targets = Vec::new();
        for target in &self.targets {
            targets.extend((!targets.contains(target)).then_some(*target));
        }
        match targets[..] {
            [] | [_] => vec![Machine { target: targets.pop(), name: None }],
            _ => {
                targets.iter().map(|&target| Machine { target: Some(target), name: Some(target.to_string()) }).collect()
            }
        }
    }

    /// The targets, as a report states them.
    pub fn target_text(&self) -> Option<String> {
        let targets = self.machines().into_iter().map(|machine| Some(machine.target?.to_string()));
        Some(targets.collect::<Option<Vec<_>>>()?.join(", "))
    }

    pub fn selection_text(&self) -> Option<String> {
        self.methods.as_ref().map(|patterns| format!("-m {patterns}"))
    }

    /// `dotnet` is the runtime that was named for this subject, if one was.
    pub fn compile(&self, subject: &Subject, dotnet: Option<&Path>, machine: &Machine, route: Route) -> Result<Build> {
        let jits = JitArgs {
            options: self.options.clone(),
            target: machine.target,
            repo: self.repo.clone(),
            dotnet: dotnet.map(Path::to_owned),
            ..JitArgs::default()
        };
        let jit = self.jit.as_ref().unwrap_or(&JitName::RyuJit);
        let compiler = |wanted: &[_]| Compiler::new(jits.resolve(jit, &[])?.fitted_to(wanted)?, &self.workers);
        let (input, mut build) = match (subject, route) {
            (Subject::Listings(input), _) => return printed::read(&input.paths[0]),
            (Subject::Collections(input), _) => {
                let corpus = Corpus::open(&CorpusArgs { collections: input.paths[..1].into(), ..Default::default() })?;
                (input, compiler(&corpus.interfaces)?.collections(&input.paths[0])?)
            }
            (Subject::Library(library), Route::Replay) => {
                (&library.input, compiler(library.dotnet.interface().as_slice())?.library(library)?)
            }
            (Subject::Library(library), Route::JitDisasm(spelling)) => {
                (&library.input, jitdisasm::compile(library, self.jit.as_ref(), &jits, spelling)?)
            }
        };
        build.subject.name.clone_from(&input.name);
        build.subject.options =
            [format!("--jit {jit}")].into_iter().chain(self.options.iter().map(JitOption::to_string)).collect();
        if let Subject::Library(library) = subject {
            build.subject.options.push(format!("on .NET {}", library.dotnet.version));
        }
        machine.name.iter().for_each(|target| build.name_after(target));
        Ok(build)
    }
}

impl Subject {
    pub fn library(&mut self) -> Option<&mut Library> {
        if let Self::Library(library) = self { Some(library) } else { None }
    }

    pub fn facts(&self) -> Option<&Facts> {
        if let Self::Library(library) = self { Some(&library.facts) } else { None }
    }
}
