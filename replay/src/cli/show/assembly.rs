//! `show` on the user's own code: only the methods that match are compiled, and they are shown with their source.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use jit_collections::MethodPatterns;

use super::{Show, single};
use crate::codediff::Library;
use crate::codediff::jitdisasm::{self, Spelling};
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::JitName;
use crate::host::dotnet::Dotnet;
use crate::host::output;
use crate::record::Recording;
use crate::record::pmi::Recorded;

pub fn run(args: &Show) -> Result<ExitCode> {
    let CorpusArgs { collections: names, filter, selection } = &args.corpus;
    let patterns = selection.methods.as_ref().context("name a method with -m")?;
    let is_plain = selection.contexts.is_none() && selection.shard.is_none() && filter.is_empty();
    ensure!(is_plain, "-c, --shard and --filter choose among a collection's contexts, and an assembly has none");
    ensure!(!args.sides.are_given(), "--base and --diff compare JITs on a collection; make one with collect --pmi");
    let dotnet = args.jit.common.dotnet.as_deref();
    let input = args.inputs.open_together(names, dotnet)?;
    let mut library = Library::open(input, &args.inputs, Dotnet::find_any(dotnet)?, Some(patterns))?;
    library.keep_matching(patterns);
    ensure!(!library.plan.methods.is_empty(), "no method of {} matches -m {patterns}", library.input.name);
    library.note_on_lines().iter().for_each(|note| output::note(&format!("Note: {note}")));
    if library.dotnet.interface().is_some() {
        replay(args, &library, patterns)
    } else {
        print(args, &library, patterns)
    }
}

fn replay(args: &Show, library: &Library, patterns: &MethodPatterns) -> Result<ExitCode> {
    let name = args.jit.jit.as_ref().unwrap_or(&JitName::RyuJit);
    let jit = args.jit.common.resolve(name, &[])?.fitted_to(library.dotnet.interface().as_slice())?;
    let Recording { file, recorded } = Recording::of(&library.driver, library.plan.clone(), &jit)?;
    let status = report_gaps(&recorded, patterns)?;
    let Some(file) = file else { return Ok(status) };
    let mut corpus = Corpus::open(&CorpusArgs { collections: vec![file.path()], ..CorpusArgs::default() })?;
    // The runtime also compiles stubs, and what a static constructor calls.
    let member = &mut corpus.members[0];
    member.chosen =
        member.ids(&member.chosen)?.iter().filter(|id| patterns.matches(&id.name)).map(|id| id.context - 1).collect();
    member.name = library.input.name.clone();
    ensure!(
        !member.chosen.is_empty() || status != ExitCode::SUCCESS,
        "no method of {} matches -m {patterns}",
        member.name
    );
    let jit = args.jit.common.resolve(name, single::own_options(args).as_slice())?;
    let shown = single::run_with(args, &corpus, jit, Some(library))?;
    Ok(if shown == ExitCode::SUCCESS { status } else { shown })
}

fn print(args: &Show, library: &Library, patterns: &MethodPatterns) -> Result<ExitCode> {
    if args.dump.is_some() || args.bytes || args.object.is_some() {
        bail!(
            "--dump, --bytes and --object need a .NET whose JIT interface is known, and that of {} is not",
            library.dotnet.version
        );
    }
    let mut listings = jitdisasm::print(library, args.jit.jit.as_ref(), &args.jit.common, Spelling::Own)?;
    let status = report_gaps(&listings.recorded, patterns)?;
    listings.all.retain(|listing| patterns.matches(&listing.header.name));
    ensure!(
        !listings.all.is_empty() || status != ExitCode::SUCCESS,
        "no method of {} matches -m {patterns}",
        library.input.name
    );
    output::note(&format!("Note: {}", jitdisasm::LIMITS));
    for listing in &listings.all {
        output::print(&format!(
            "{}{listing}\n",
            library.facts.source(listing).map(|source| source + "\n").unwrap_or_default()
        ))?;
    }
    Ok(status)
}

/// Says which of the methods have no code, and fails if there is one.
fn report_gaps(recorded: &Recorded, patterns: &MethodPatterns) -> Result<ExitCode> {
    recorded.warnings.iter().for_each(|warning| output::note(&format!("Note: {warning}")));
    let mut status = ExitCode::SUCCESS;
    for method in recorded.subject.not_compiled.iter().filter(|method| patterns.matches(&method.name)) {
        output::print(&format!(
            "{}\n\n",
            jit_reports::printable(&format!("; No code for {}: {}", method.name, method.reason))
        ))?;
        status = ExitCode::FAILURE;
    }
    Ok(status)
}
