//! Whether a description fits a runtime: recording a small program there, examining the runtime, and replaying.

use std::io::BufWriter;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use jit_collections::live::RecordPlan;
use jit_collections::live::log::UNUSED_SLOTS;
use jit_collections::{Collection, Conditions, Tier, Writer};
use jit_ee::interface::same_name;
use jit_ee::{Interface, Question};

use super::helper_names;
use crate::engine::corpus::{Corpus, CorpusArgs, Member};
use crate::engine::jits::{JitArgs, JitName};
use crate::engine::workers::{Compilation, Counterpart, Insight, Pool, WorkerArgs};
use crate::host::dotnet::Dotnet;
use crate::os::process;
use crate::record::Recorder;

const PROGRAM: &[u8] = include_bytes!("../../../collections/selftest/SelfTest.dll");
/// Starts the name of a method that needs the instruction set whose name follows.
const NEEDS_SET: &str = ":Needs_";
/// The tiers that the program reaches whatever the timing.
const TIERS: [Tier; 4] = [Tier::Tier0, Tier::InstrumentedTier0, Tier::Tier1Osr, Tier::FullOpts];
/// The program takes a second or two, unless a wrong description makes it hang.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// One thing that was checked: what was found to hold, or else what is wrong.
pub type Finding = Result<String, String>;

pub struct Verdict {
    /// They end early if the program could not be recorded.
    pub findings: Vec<Finding>,
    /// The slots that nothing called, which could therefore be in any order.
    pub unchecked_slots: Vec<String>,
}

/// An error is a problem with this machine, and not with the description.
pub fn run(interface: &Interface, dotnet: &Dotnet, workers: &WorkerArgs) -> Result<Verdict> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let conditions = Conditions { survey: true, static_values: true, ..Conditions::default() };
    let recorder = Recorder::new(conditions, folder.path())?;
    let mut findings = vec![check_helpers(interface, &fs::read(dotnet.jit_path())?)];
    let ending = record(&recorder, dotnet, folder.path())?;
    let (notes, complaints): (Vec<_>, Vec<_>) =
        recorder.complaints()?.into_iter().partition(|it| it.starts_with(UNUSED_SLOTS));
    findings.push(match ending {
        Some(status) if status.success() => Ok("the program ran correctly while it was recorded".into()),
        Some(status) => Err(format!("the program ended with {status} while it was recorded")),
        None => Err("the program hung while it was recorded".into()),
    });
    findings.push(match (notes.is_empty(), complaints.is_empty()) {
        (false, true) => Ok("the runtime gave the right answers about known types, methods and fields".into()),
        (true, true) => Err("the runtime could not be asked about known types, methods and fields".into()),
        (_, false) => Err(complaints.join("; ")),
    });
    if findings.iter().all(Result::is_ok) {
        let path = folder.path().join("self-test.jrc");
        let mut writer = Writer::new(BufWriter::new(fs::File::create(&path)?))?;
        recorder.write_unchecked(&mut writer, None)?;
        writer.finish()?;
        let corpus = Corpus::open(&CorpusArgs { collections: vec![path], ..CorpusArgs::default() })?;
        let member = &corpus.members[0];
        let compilations = replay(member, dotnet, workers)?;
        findings.extend([
            check_tiers(&member.collection)?,
            check_sets(interface, &member.collection)?,
            check_code(member, &compilations)?,
            check_reports(&compilations),
        ]);
    }
    let unchecked = notes.iter().flat_map(|note| note[UNUSED_SLOTS.len()..].split_whitespace());
    Ok(Verdict { findings, unchecked_slots: unchecked.map(String::from).collect() })
}

fn check_helpers(interface: &Interface, jit: &[u8]) -> Finding {
    let theirs = helper_names::in_library(jit).ok_or("the JIT has no table of its helpers' names")?;
    let ours = &interface.description().helpers;
    let described = |number| ours.iter().find(|(_, it)| *it as usize == number).map(|(name, _)| name.as_str());
    match (0..theirs.len().max(ours.len())).find(|&number| described(number) != theirs.get(number).copied()) {
        None => Ok(format!("the {} helpers have the names that the JIT gives them", theirs.len())),
        Some(number) => {
            let [theirs, ours] = [theirs.get(number).copied(), described(number)].map(|it| it.unwrap_or("nothing"));
            Err(format!("the JIT calls helper {number} {theirs}, and the description calls it {ours}"))
        }
    }
}

/// How the program ended, unless it had to be killed.
fn record(recorder: &Recorder, dotnet: &Dotnet, folder: &std::path::Path) -> Result<Option<ExitStatus>> {
    let program = folder.join("SelfTest.dll");
    fs::write(&program, PROGRAM)?;
    fs::write(program.with_extension("runtimeconfig.json"), dotnet.runtime_config(&[]))?;
    let mut command = Command::new(dotnet.host());
    let is_setting = |name: &str| name.starts_with("DOTNET_") || name.starts_with("COMPlus_");
    env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(is_setting))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command.envs([("DOTNET_TC_BackgroundWorkerTimeoutMs", "0"), ("DOTNET_TC_CallCountingDelayMs", "0")]);
    command.env("DOTNET_EnableDiagnostics", "0").arg(program).stdout(Stdio::null()).stderr(Stdio::null());
    let _plan = recorder.attach(&mut command, RecordPlan { examines: true, ..recorder.plan.clone() })?;
    process::forbid_core_dumps()?;
    let mut child = process::die_with_parent(&mut command).spawn().context("cannot start dotnet")?;
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(20));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

/// A tier is worked out from the flags.
fn check_tiers(collection: &Collection) -> Result<Finding> {
    let seen: Vec<_> = collection.summaries().map(|summary| summary.map(|it| it.tier)).collect::<Result<_, _>>()?;
    Ok(match TIERS.iter().find(|tier| !seen.contains(tier)) {
        Some(tier) => Err(format!("by the description's flags, no method was compiled as {}", tier.name())),
        None => Ok("the flags tell the tiers apart".into()),
    })
}

/// A JIT tells the runtime the number of each set that a method depends on.
fn check_sets(interface: &Interface, collection: &Collection) -> Result<Finding> {
    let mut reader = collection.reader();
    let mut confirmed = 0;
    for (number, summary) in collection.summaries().enumerate() {
        let name = summary?.name;
        let Some((class, _)) = name.split_once(NEEDS_SET).and_then(|(_, rest)| rest.split_once('(')) else { continue };
        let Some((set, isa)) = interface.instruction_sets().find(|(set, _)| same_name(set, class)) else { continue };
        let key = [&[Question::notifyInstructionSetUsage as u8][..], &isa.0.to_le_bytes()].concat();
        if !reader.context(number)?.own_answers().any(|own| own.key.starts_with(&key)) {
            return Ok(Err(format!("the JIT has another number for the instruction set {set}")));
        }
        confirmed += 1;
    }
    Ok(match confirmed {
        0 => Err("no instruction set is named after a class of intrinsics".into()),
        _ => Ok(format!("the {confirmed} instruction sets that are named after a class have the JIT's numbers")),
    })
}

fn replay(member: &Member, dotnet: &Dotnet, workers: &WorkerArgs) -> Result<Vec<Compilation>> {
    let jit = JitArgs::default().resolve(&JitName::Library(dotnet.jit_path()), &[])?;
    let pool = Pool::new(jit, jit_reports::Meter::default(), &[], workers);
    pool.against(Counterpart::Recorded).with(Insight::Sources).compile(member, &member.chosen)
}

fn check_code(member: &Member, compilations: &[Compilation]) -> Result<Finding> {
    let described = member.describe(&member.chosen)?;
    let failures = described.iter().zip(compilations).filter(|((_, size), it)| size.is_some() && !it.same_as_recorded);
    Ok(match Vec::from_iter(failures.map(|((id, _), _)| &id.name))[..] {
        [] => Ok(format!("all {} methods replayed to the code that was recorded", described.len())),
        ref all @ [first, ..] => {
            Err(format!("{} methods did not replay to the recorded code, such as {first}", all.len()))
        }
    })
}

/// What goes to the wrong slot is missing from the recording and the replay alike.
fn check_reports(compilations: &[Compilation]) -> Finding {
    let codes = || compilations.iter().flat_map(|compilation| &compilation.result);
    let mut decisions = compilations.iter().flat_map(|compilation| &compilation.inlining);
    let mut accounts = compilations.iter().flat_map(|compilation| &compilation.account);
    let reports = [
        ("exception clauses", codes().any(|code| !code.eh_clauses.is_empty())),
        ("unwind info", codes().any(|code| !code.unwind.is_empty())),
        ("GC info", codes().any(|code| !code.gc_info.is_empty())),
        ("relocations", codes().any(|code| !code.relocations.is_empty())),
        (
            "reason against inlining",
            decisions.any(|it| it.refusal.as_ref().is_some_and(|why| why.contains("noinline"))),
        ),
        ("inline tree", accounts.any(|account| account.sources.as_ref().is_some_and(|it| !it.inlinees.is_empty()))),
    ];
    match reports.iter().find(|(_, has_arrived)| !has_arrived) {
        Some((report, _)) => Err(format!("no {report} arrived from the JIT")),
        None => Ok("the JIT's tables and its reports of inlining arrived".into()),
    }
}
