//! A JIT compiles only the contexts of its own version of the interface.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jit_collections::live::log::StockJits;
use jit_ee::Interface;

use super::{Jit, JitName};
use crate::engine::corpus::Corpus;
use crate::host::cache;
use crate::host::dotnet::Dotnet;

impl Jit {
    /// The JIT for the chosen contexts. It fails if it fits none of them, and will decline those that it does not fit.
    pub fn fitted(self, corpus: &Corpus) -> Result<Self> {
        self.fitted_to(&corpus.interfaces)
    }

    /// `ryujit` becomes the installed JIT of each version that is `wanted`.
    pub fn fitted_to(self, wanted: &[&'static Interface]) -> Result<Self> {
        let recorded = || Vec::from_iter(wanted.iter().map(ToString::to_string)).join(" and ");
        if wanted.is_empty() || self.siblings.is_empty() && self.interface.is_some_and(|own| wanted == [own]) {
            return Ok(self);
        }
        if self.name != JitName::RyuJit {
            if let Some(own) = self.interface {
                let mismatch = format!("the JIT {} is for {own}, and the contexts are of {}", self.name, recorded());
                ensure!(
                    wanted.contains(&own),
                    "{mismatch}; name a JIT that fits them, such as ryujit, or record on {own} with --dotnet"
                );
            }
            return Ok(self);
        }
        // Declining would not do: a gate would pass over code that this JIT's options may well change.
        let find = |interface: &&'static Interface| {
            self.installed(interface).with_context(|| format!("no ryujit fits the contexts of {interface}"))
        };
        Ok(self.made_of(wanted.iter().map(find).collect::<Result<_>>()?))
    }

    /// `ryujit` becomes the stock JITs that a program's processes have loaded, since a program chooses its own runtime.
    pub fn fitted_to_loaded(&self, stock: &StockJits) -> Result<Self> {
        let libraries = stock.keys().filter(|_| self.name == JitName::RyuJit);
        Ok(self.made_of(libraries.map(|library| self.built_as(library.clone())).collect::<Result<_>>()?))
    }

    /// With no `builds`, it stays as it is.
    fn made_of(&self, builds: Vec<Self>) -> Self {
        let mut builds = builds.into_iter();
        let Some(mut jit) = builds.next() else { return self.clone() };
        jit.siblings = builds.collect();
        if !jit.siblings.is_empty() {
            jit.digest = cache::key(&Vec::from_iter(jit.builds().map(|build| &build.digest)));
        }
        jit
    }

    /// For `ryujit`, that of each known version that is installed. Any other JIT has only itself.
    pub fn for_each_version(&self) -> Vec<Self> {
        if self.name != JitName::RyuJit {
            return vec![self.clone()];
        }
        Interface::all().iter().filter_map(|interface| self.installed(interface).ok()).collect()
    }

    fn installed(&self, interface: &'static Interface) -> Result<Self> {
        self.built_as(Dotnet::find_for(interface, self.dotnet.as_deref())?.jit_path())
    }

    fn built_as(&self, library: PathBuf) -> Result<Self> {
        let contents = fs::read(&library).with_context(|| format!("cannot read the JIT {}", library.display()))?;
        let (digest, interface) = (cache::key(&contents), Interface::of_code(&contents));
        Ok(Self { library, digest, interface, siblings: Vec::new(), ..self.clone() })
    }

    /// Itself, and then the builds that it has for other versions.
    pub fn builds(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.siblings)
    }

    /// The library that is to compile a context of this version.
    pub fn library_for(&self, interface: &Interface) -> &Path {
        &self.builds().find(|build| build.interface == Some(interface)).unwrap_or(self).library
    }
}
