//! A JIT compiles only the contexts of its own version of the interface.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jit_ee::Interface;

use super::{Jit, JitName};
use crate::engine::corpus::Corpus;
use crate::host::cache;
use crate::host::dotnet::Dotnet;

impl Jit {
    /// The JIT for the chosen contexts. It fails if it fits none of them, and will decline those that it does not fit.
    pub fn fitted(self, corpus: &Corpus) -> Result<Self> {
        self.fitted_to(&corpus.interfaces()?)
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
                ensure!(wanted.contains(&own), "{mismatch}; name a JIT that fits them, such as ryujit");
            }
            return Ok(self);
        }
        // Declining would not do: a gate would pass over code that this JIT's options may well change.
        let find = |interface: &&'static Interface| {
            self.installed(interface).with_context(|| format!("no ryujit fits the contexts of {interface}"))
        };
        let mut builds: Vec<_> = wanted.iter().map(find).collect::<Result<_>>()?;
        let mut jit = builds.remove(0);
        jit.siblings = builds;
        if !jit.siblings.is_empty() {
            jit.digest = cache::key(&Vec::from_iter(jit.builds().map(|build| &build.digest)));
        }
        Ok(jit)
    }

    /// For `ryujit`, that of each known version that is installed. Any other JIT has only itself.
    pub fn for_each_version(&self) -> Vec<Self> {
        if self.name != JitName::RyuJit {
            return vec![self.clone()];
        }
        Interface::all().iter().filter_map(|interface| self.installed(interface).ok()).collect()
    }

    fn installed(&self, interface: &'static Interface) -> Result<Self> {
        let library = Dotnet::find_for(interface, self.dotnet.as_deref())?.jit_path();
        let contents = fs::read(&library).with_context(|| format!("cannot read the JIT {}", library.display()))?;
        let digest = cache::key(&contents);
        Ok(Self { library, digest, interface: Some(interface), siblings: Vec::new(), ..self.clone() })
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
