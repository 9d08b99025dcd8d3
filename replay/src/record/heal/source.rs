//! Running again what some contexts were recorded from.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jit_collections::live::{MethodMark, Occasion};
use jit_collections::{Assemblies, Conditions, Origin, RehearsedJit, Writer};

use crate::engine::corpus::Member;
use crate::engine::jits::{Jit, JitArgs, JitName, JitOption};
use crate::host::dotnet::Dotnet;
use crate::host::output;
use crate::os::{NamelessFile, Signals};
use crate::record::{Recorder, live, pmi};

/// The missed contexts of a collection that one run can record again: those of one origin, version and set of JIT settings.
pub struct Source<'a> {
    /// Its number among the collection's.
    pub origin: usize,
    pub missed: Vec<u32>,
    marks: BTreeSet<MethodMark>,
    settings: Vec<(String, String)>,
    subject: Subject<'a>,
    /// Finds the JITs that the origin rehearsed.
    jits: JitArgs,
}

enum Subject<'a> {
    Assemblies(pmi::Driver),
    Program(&'a [OsString]),
}

impl<'a> Source<'a> {
    /// The sources of the `missed` contexts of `member`, which lies at `path`. It fails unless all can be run.
    pub fn all(
        member: &Member,
        path: &Path,
        origins: &[Origin],
        missed: &[u32],
        command: &'a [OsString],
        jits: &JitArgs,
    ) -> Result<Vec<Self>> {
        let collection = &member.collection;
        let processes = Vec::from_iter(collection.processes());
        let mut groups = BTreeMap::<_, (Vec<u32>, BTreeSet<MethodMark>)>::new();
        for (&index, summary) in missed.iter().zip(collection.summaries_of(missed.iter().map(|index| *index as usize)))
        {
            let summary = summary.with_context(|| member.unreadable())?;
            let process = collection.process_of(index as usize)?;
            let origin = collection.origin_of(process);
            let origin = origin.context("format version 1 does not say how they were recorded, so record it again")?;
            let process = processes[process];
            let kind = (origin, process.interface_guid.0, Vec::from_iter(process.replayed_settings()));
            let (indices, marks) = groups.entry(kind).or_default();
            indices.push(index);
            marks.insert(MethodMark { token: summary.token, il_size: summary.il_size });
        }
        let jits = JitArgs { dotnet: jits.dotnet.clone(), ..Default::default() };
        let mut sources = Vec::new();
        for ((origin, _, settings), (missed, marks)) in groups {
            let subject = match &origins[origin].assemblies {
                Some(assemblies) => {
                    let dotnet = Dotnet::find_for(member.interface_of(missed[0])?, jits.dotnet.as_deref())?;
                    Subject::Assemblies(reopen(assemblies, path, dotnet)?)
                }
                None => {
                    ensure!(
                        !command.is_empty(),
                        "it is the recording of a program and does not keep its command; give that again, as in \
                         `--heal -- dotnet App.dll`"
                    );
                    Subject::Program(command)
                }
            };
            sources.push(Self { origin, missed, marks, settings, subject, jits: jits.clone() });
        }
        Ok(sources)
    }

    /// Records the missed methods under `conditions`, with `sides` rehearsed too. Gives the recording, which takes up
    /// room in `folder`, unless it is empty; and the conditions that it met.
    pub fn record(
        &self,
        conditions: &Conditions,
        sides: [&Jit; 2],
        folder: &Path,
    ) -> Result<(Option<NamelessFile>, Conditions)> {
        let mut recorder = Recorder::new(conditions.clone(), folder)?;
        recorder.plan.wanted = Some(self.marks.clone());
        recorder.settings.clone_from(&self.settings);
        for earlier in &conditions.rehearsals {
            // A JIT that no longer takes the settings could not replay with them either.
            _ = self.find_again(earlier).map(|jit| recorder.rehearse(&jit, earlier.occasion));
        }
        sides.iter().try_for_each(|jit| recorder.rehearse(jit, Occasion::Always))?;
        match &self.subject {
            // Each compile shapes the answers to later ones, so the driver takes all methods again, in the same order.
            Subject::Assemblies(driver) => _ = driver.record(&recorder)?,
            Subject::Program(words) => self.run(words, &recorder)?,
        }
        let file = NamelessFile(tempfile::tempfile_in(folder)?);
        let mut writer = Writer::new(BufWriter::new(&file.0))?;
        recorder.write(&mut writer, None)?;
        let is_empty = writer.context_count() == 0;
        writer.finish()?;
        Ok(((!is_empty).then_some(file), recorder.conditions().clone()))
    }

    /// An earlier rehearsal is repeated, so that what it served stays served, if its JIT needs no build and no file.
    fn find_again(&self, rehearsed: &RehearsedJit) -> Option<Jit> {
        let name = rehearsed.jit.parse().ok().filter(|name| matches!(name, JitName::Core | JitName::RyuJit))?;
        let option = |(name, value): &(String, String)| JitOption { name: name.clone(), value: value.clone() };
        self.jits.resolve(&name, &Vec::from_iter(rehearsed.settings.iter().map(option))).ok()
    }

    fn run(&self, words: &[OsString], recorder: &Recorder) -> Result<()> {
        let mut command = live::user_command(words, self.jits.dotnet.as_deref())?;
        // Standard output is the report's.
        command.stdout(io::stderr());
        let status = recorder.record_program(&mut command, self.jits.dotnet.as_deref(), &Signals::catch())?;
        if !status.success() {
            output::note(&format!("warning: {} ended with {status}", words[0].display()));
        }
        Ok(())
    }
}

/// The driver for the very `assemblies` that were recorded, where they were or else beside the `collection`.
fn reopen(assemblies: &Assemblies, collection: &Path, dotnet: Dotnet) -> Result<pmi::Driver> {
    let place = |assembly: &jit_collections::Assembly| match assembly.path.as_deref().map(Path::new) {
        None => dotnet.runtime_folder().join(format!("{}.dll", assembly.name)),
        Some(path) => {
            let beside = collection.with_file_name(path.file_name().unwrap_or_default());
            if !path.exists() && beside.exists() { beside } else { path.to_owned() }
        }
    };
    let files = Vec::from_iter(assemblies.files.iter().map(place));
    let references = Vec::from_iter(assemblies.references.iter().map(PathBuf::from));
    let driver = pmi::Driver::new(dotnet, &files, &references)?;
    let found = BTreeSet::from_iter(driver.subject().files.into_iter().map(|file| file.mvid));
    for (assembly, file) in assemblies.files.iter().zip(&files) {
        ensure!(
            found.contains(&assembly.mvid),
            "{} is not the build that was recorded, whose MVID is {}; put that back, or record the collection again",
            file.display(),
            assembly.mvid
        );
    }
    Ok(driver)
}
