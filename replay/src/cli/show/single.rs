//! What one JIT made of each method.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jit_collections::Reader;
use jit_reports::{ContextId, Outcome};

use super::{METHODS_AT_ONCE, Show};
use crate::codediff::Library;
use crate::disasm::{self, Detail, ObjectFile};
use crate::engine::compare::{Side, namer};
use crate::engine::corpus::{Corpus, Member};
use crate::engine::jits::{Jit, JitName, JitOption};
use crate::engine::workers::{Batch, Compilation, Insight};
use crate::host::output;
use crate::meters::Metering;

const DUMP_OPTION: &str = "JitDump";

/// What has been shown so far.
struct Shown<'a> {
    args: &'a Show,
    side: Side,
    /// The assemblies that were recorded for this command, if any were.
    library: Option<&'a Library>,
    object: Option<ObjectFile>,
    compiled: usize,
    failed: usize,
}

/// The option that `--dump` stands for.
pub fn own_options(args: &Show) -> Option<JitOption> {
    args.dump.clone().map(|value| JitOption { name: DUMP_OPTION.into(), value })
}

pub fn run(args: &Show, corpus: &Corpus) -> Result<ExitCode> {
    run_with(args, corpus, args.jit.resolve(own_options(args).as_slice())?, None)
}

pub fn run_with(args: &Show, corpus: &Corpus, jit: Jit, library: Option<&Library>) -> Result<ExitCode> {
    let jit = jit.fitted(corpus)?;
    let object = args.object.as_ref().map(|_| ObjectFile::new(jit.machine()));
    let side = Side::new(jit, Metering::PLAIN, &args.workers)?.with(Insight::Sources);
    let mut shown = Shown { args, side, library, object, compiled: 0, failed: 0 };
    for member in &corpus.members {
        let mut reader = member.collection.reader();
        for indices in member.chosen.chunks(METHODS_AT_ONCE) {
            let compilations = shown.side.compile(Batch { member, indices })?;
            for (id, compilation) in member.ids(indices)?.iter().zip(&compilations) {
                output::print(&shown.method(member, &mut reader, id, compilation)?)?;
            }
        }
    }
    if let (Some(path), Some(object)) = (&args.object, shown.object) {
        ensure!(shown.compiled > 0, "{} was not written: no method was compiled", path.display());
        output::write_file(path, object.finish()?)?;
    }
    Ok(if shown.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Shown<'_> {
    fn method(
        &mut self,
        member: &Member,
        reader: &mut Reader,
        id: &ContextId,
        compiled: &Compilation,
    ) -> Result<String> {
        let context = reader.context(id.context as usize - 1).with_context(|| member.unreadable())?;
        let mut sections = vec![format!("; Context {} of {}: {} ({})\n", id.context, id.collection, id.name, id.tier)];
        let detail = if self.args.bytes { Detail::Encodings } else { Detail::Instructions };
        let mut listing = self.side.typed_listing(&context, id, compiled, detail);
        let mut source = None;
        if let Some((library, listing)) = self.library.zip(listing.as_mut()) {
            if self.side.jit().name == JitName::RyuJit {
                listing.header.jit = format!("the RyuJIT of .NET {}", library.dotnet.version);
            }
            library.facts.annotate(listing);
            source = library.facts.source(listing);
        }
        sections.extend(source.or_else(|| (!self.args.no_il).then(|| context.inspect(disasm::il_listing))?));
        sections.extend(Some(compiled.dump.clone()).filter(|dump| !dump.is_empty()));
        sections.extend(listing.map(|listing| listing.to_string()));
        if let Ok(code) = &compiled.result {
            self.object.iter_mut().try_for_each(|object| object.add(&id.name, code, &namer(&context, &[compiled])))?;
            self.compiled += 1;
        } else {
            let outcome = self.side.outcome(compiled, member, id.context);
            self.failed += usize::from(matches!(outcome, Outcome::Failed { .. }));
            sections.push(format!("; No code, {}: {}\n", outcome.status(), outcome.reason().unwrap_or_default()));
        }
        Ok(sections.join("\n") + "\n")
    }
}
