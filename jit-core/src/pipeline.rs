//! The pass table, which is the only thing that runs a pass.
//!
//! [`passes!`] declares each pass once, and [`SCHEDULE`] says when it runs. A pass never calls another. If it leaves
//! work for one, it raises an [`Events`] flag on which a later row of the schedule depends. The name that a pass has
//! here is the one that `JitDump`, `JitSkipPasses`, `tpdiff --explain` and the message of a panic use.
//! `--explain` reads it from a symbol, so a pass's constant must be its name in capitals, with `_` for `-`.

use std::ffi::CStr;

use jit_ee::metadata;

use crate::analysis::reverse_postorder;
use crate::error::{Error, Result};
use crate::ir::Function;
use crate::passes;
use crate::session::{Events, Session};
use crate::verifier::{Hint, verify, verify_hint};

/// Whether `JitSkipPasses` may turn a pass off.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Required,
    Optional,
    /// It is optional, and the name of this other pass also stands for it.
    PartOf(&'static str),
}

struct Pass {
    name: &'static str,
    need: Need,
    /// What it takes on trust in order to skip work. `JitVerify` checks these before it runs.
    trusts: &'static [Hint],
    run: fn(&mut Function, &mut Session),
}

macro_rules! passes {
    ($($id:ident $name:literal: $need:expr, $run:path, trusts [$($hint:ident),*];)*) => {
        $(const $id: Pass = Pass { name: $name, need: $need, trusts: &[$(Hint::$hint),*], run: stages::$id };)*

        const PASSES: &[&Pass] = &[$(&$id),*];

        /// One function for each stage, never inlined. `tpdiff --explain` looks for these symbols, and counts all that
        /// is executed during a call of one for the stage that it is named after.
        pub(crate) mod stages {
            use super::*;

            $(#[inline(never)]
            #[allow(non_snake_case, reason = "it has the name of its pass")]
            pub(super) fn $id(function: &mut Function, session: &mut Session) {
                $run(function, session);
            })*

            other_stages!(import, select, allocate, emit);
        }
    };
}

macro_rules! other_stages {
    ($($name:ident),*) => {$(
        #[inline(never)]
        pub fn $name<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
    )*};
}

use Need::{Optional, PartOf, Required};

passes! {
    ADDRESSES "addresses": Required, passes::addresses::run, trusts [PassesStructs];
    COPIES "copies": Optional, passes::copies::run, trusts [PassesStructs, Exposed, Sliced, TouchesFrame];
    PROMOTION "promotion": Required, passes::promotion::run, trusts [PassesStructs, Exposed, Sliced, TouchesFrame];
    ESCAPE "escape": Optional, passes::escape::run, trusts [Exposed, Sliced];
    ZEROING "zeroing": Optional, passes::zeroing::run, trusts [PassesStructs, Exposed, TouchesFrame];
    HANDLERS "handlers": Optional, passes::flow::handlers::run, trusts [];
    CFG "cfg": Optional, passes::flow::simplify::run, trusts [];
    THREADING "threading": Optional, passes::flow::threading::run, trusts [];
    SSA "ssa": Optional, passes::ssa::run, trusts [PassesStructs, Exposed];
    RECURSION "recursion": Optional, passes::recursion::run, trusts [Exposed];
    NUMBERING "numbering": Optional, passes::numbering::run, trusts [Exposed];
    MASKS "masks": Optional, passes::masks::run, trusts [HasMasks];
    DEAD_CODE "dead-code": Optional, passes::dead_code::run, trusts [];
    BYTE_ROUTINES "byte-routines": Optional, passes::byte_routines::run, trusts [];
    RETHREADING "rethreading": Optional, passes::flow::threading::run_again, trusts [];
    UNSWITCHING "unswitching": PartOf("cloning"), passes::loops::cloning::unswitch, trusts [Exposed];
    UNROLLING "unrolling": Optional, passes::loops::unrolling::run, trusts [];
    LOOPS "loops": Optional, passes::loops::run, trusts [Exposed];
    REHOISTING "rehoisting": PartOf("loops"), passes::loops::hoist_again, trusts [Exposed];
    CLONING "cloning": Optional, passes::loops::cloning::run, trusts [Exposed];
    STRENGTH "strength": Optional, passes::loops::strength::run, trusts [];
    INCREMENTS "increments": Optional, passes::loops::increments::run, trusts [];
    DIVISION "division": Optional, passes::division::run, trusts [HasDivisions];
    TEST_CHAINS "test-chains": PartOf("branches"), passes::flow::test_chains::run, trusts [];
    IF_CONVERSION "if-conversion": PartOf("branches"), passes::flow::if_conversion::run, trusts [];
    TAIL_MERGING "tail-merging": PartOf("branches"), passes::flow::tail_merging::run, trusts [];
    BRANCHES "branches": Optional, passes::flow::branches::run, trusts [];
    SHORTCUTS "shortcuts": Required, passes::shortcuts::run, trusts [];
    COOKIES "cookies": Required, passes::cookies::run, trusts [];
    FINAL_CFG "final-cfg": PartOf("cfg"), passes::flow::simplify::run_last, trusts [];
    LAYOUT "layout": Required, passes::layout::run, trusts [];
}

/// A row that also runs on the fast path.
const ALWAYS: Events = Events::empty();
const OPTIMIZING: Events = Events::OPTIMIZING;
const LASTING: Events = Events::LASTING;

/// Each row runs if all its events have happened. The tests hold the constraints on this order, with their reasons.
const SCHEDULE: &[(&Pass, Events)] = &[
    (&ADDRESSES, OPTIMIZING),
    (&COPIES, OPTIMIZING),
    (&PROMOTION, OPTIMIZING),
    (&ESCAPE, LASTING),
    (&ADDRESSES, Events::MOVED_OBJECTS),
    (&COPIES, Events::MOVED_OBJECTS),
    (&PROMOTION, Events::MOVED_OBJECTS),
    (&ESCAPE, Events::MOVED_SOME_OBJECTS),
    (&ADDRESSES, Events::MOVED_INNER_OBJECTS),
    (&PROMOTION, Events::MOVED_INNER_OBJECTS),
    (&ZEROING, LASTING),
    (&HANDLERS, OPTIMIZING),
    (&CFG, OPTIMIZING),
    (&THREADING, OPTIMIZING),
    (&SSA, OPTIMIZING),
    (&RECURSION, OPTIMIZING),
    (&NUMBERING, OPTIMIZING),
    (&MASKS, OPTIMIZING),
    (&BYTE_ROUTINES, OPTIMIZING),
    (&DEAD_CODE, OPTIMIZING),
    (&CFG, OPTIMIZING),
    (&HANDLERS, Events::PROFILED),
    (&SSA, Events::REMOVED_HANDLERS),
    (&CFG, Events::REMOVED_HANDLERS),
    (&UNSWITCHING, Events::PROFILED),
    (&SSA, Events::UNSWITCHED_LOOPS),
    (&DEAD_CODE, Events::UNSWITCHED_LOOPS),
    (&CFG, Events::UNSWITCHED_LOOPS),
    (&RETHREADING, LASTING),
    (&SSA, Events::RETHREADING_LEFT_LOCALS),
    (&CFG, Events::STRAIGHTENED_LOOPS),
    (&RETHREADING, Events::STRAIGHTENED_LOOPS),
    (&SSA, Events::STRAIGHTENED_LOOPS.union(Events::RETHREADING_LEFT_LOCALS)),
    (&NUMBERING, Events::STRAIGHTENED_LOOPS),
    (&DEAD_CODE, Events::STRAIGHTENED_LOOPS),
    (&CFG, Events::STRAIGHTENED_LOOPS),
    (&UNROLLING, LASTING),
    (&SSA, Events::UNROLLED_LOOPS),
    (&NUMBERING, Events::UNROLLED_LOOPS),
    (&DEAD_CODE, Events::UNROLLED_LOOPS),
    (&CFG, Events::UNROLLED_LOOPS),
    (&LOOPS, LASTING),
    (&SSA, Events::INVERTED_LOOPS),
    (&CFG, Events::INVERTED_LOOPS),
    (&REHOISTING, Events::INVERTED_LOOPS),
    (&DEAD_CODE, Events::INVERTED_LOOPS),
    (&CLONING, LASTING),
    (&SSA, Events::CLONED_LOOPS),
    (&NUMBERING, Events::CLONED_LOOPS),
    (&DEAD_CODE, Events::CLONED_LOOPS),
    (&CFG, Events::CLONED_LOOPS),
    (&DIVISION, LASTING),
    (&DEAD_CODE, Events::MASKED_REMAINDERS),
    (&TEST_CHAINS, LASTING),
    (&DEAD_CODE, Events::JOINED_TESTS),
    (&CFG, Events::JOINED_TESTS),
    (&IF_CONVERSION, LASTING),
    (&TAIL_MERGING, LASTING),
    (&BRANCHES, OPTIMIZING),
    (&SHORTCUTS, ALWAYS),
    (&COOKIES, ALWAYS),
    (&FINAL_CFG, OPTIMIZING),
    (&STRENGTH, LASTING),
    (&INCREMENTS, LASTING),
    (&LAYOUT, ALWAYS),
];

pub const IMPORT: &str = "import";
pub const BACKEND: &str = "backend";

pub fn stage_names() -> impl Iterator<Item = &'static str> {
    [IMPORT].into_iter().chain(PASSES.iter().map(|pass| pass.name)).chain([BACKEND])
}

pub fn optional_pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().filter(|pass| pass.need != Required).map(|pass| pass.name)
}

impl Pass {
    /// Whether a list of names in an option covers it.
    fn is_among(&self, names: &[&str]) -> bool {
        names.iter().any(|&name| name == self.name || matches!(self.need, PartOf(whole) if whole == name))
    }
}

/// Takes a key of [`metadata`] and its text. A stage's dump goes there at once, so that it outlives a later panic.
pub type Publish<'a> = &'a dyn Fn(&CStr, &str);

/// Runs the importer or the back end, with its dump open if the user asked for it.
#[inline(always)]
pub fn stage<T>(name: &'static str, session: &mut Session, publish: Publish, run: impl FnOnce(&mut Session) -> T) -> T {
    session.dump = session.options.dump.contains(&name).then(String::new);
    session.stage = name;
    let result = run(session);
    close_dump(session, publish);
    result
}

#[inline(always)]
fn close_dump(session: &mut Session, publish: Publish) {
    if let Some(dump) = session.dump.take() {
        publish(metadata::DUMP, &format!("; ---- {} ----\n{dump}\n", session.stage));
    }
}

/// Reports the hash of the IR after a stage, if the user asked for that.
#[inline]
pub fn publish_hash(stage: &str, function: &Function, session: &mut Session, publish: Publish) {
    if session.options.stage_hashes {
        // Their place among the hashes tells which stage took them.
        session.decisions.for_each_new(|decision| publish(metadata::DECISION, decision));
        // The order of the blocks means nothing before layout has chosen it.
        let order = if stage == LAYOUT.name { function.order.clone() } else { reverse_postorder(function) };
        let hash = function.fingerprint(&order, session.spellings.get_or_insert_default());
        publish(metadata::STAGE_HASH, &format!("{stage} {hash:x}"));
    }
}

/// Dumps and verifies what the running stage has left.
pub fn review(function: &Function, session: &mut Session) -> Result<()> {
    let name = session.stage;
    session.explain(|| function.to_string());
    if session.options.verify {
        verify(function)
            .and_then(|()| session.heap_reads.verify(function))
            .map_err(|fault| Error::Internal(format!("invalid IR after {name}: {fault}")))?;
        if session.cfg.as_ref().is_some_and(|cfg| !cfg.is_current(function)) {
            return Err(Error::Internal(format!("{name} left an outdated analysis")));
        }
    }
    Ok(())
}

pub fn run_passes(function: &mut Function, session: &mut Session, publish: Publish) -> Result<()> {
    let options = session.options;
    let is_watched = options.verify || options.stage_hashes || !options.dump.is_empty() || !options.skip.is_empty();
    session.events = if session.optimize { OPTIMIZING } else { ALWAYS };
    session.events.set(LASTING, session.optimize && !session.is_passing);
    session.events.set(Events::PROFILED, session.optimize && function.is_profiled);
    for &(pass, events) in SCHEDULE {
        if !session.events.contains(events) {
            continue;
        }
        if is_watched {
            run_watched(pass, function, session, publish)?;
            // A skipped pass has a hash too, so that it is the first to differ from a run in which it is not skipped.
            publish_hash(pass.name, function, session, publish);
        } else {
            session.stage = pass.name;
            (pass.run)(function, session);
        }
    }
    Ok(())
}

/// Runs one pass out of its turn, for tests.
pub fn run_pass(name: &str, function: &mut Function, session: &mut Session) -> Result<()> {
    let pass = PASSES.iter().find(|pass| pass.name == name);
    run_watched(
        pass.ok_or_else(|| Error::Internal(format!("no pass is called {name}")))?,
        function,
        session,
        &|_, _| {},
    )
}

/// Runs a pass under the options that skip, dump and verify passes.
#[inline(never)]
fn run_watched(pass: &Pass, function: &mut Function, session: &mut Session, publish: Publish) -> Result<()> {
    let options = session.options;
    if pass.is_among(&options.skip) {
        return Ok(());
    }
    for &hint in pass.trusts.iter().filter(|_| options.verify) {
        let blame = |fault| Error::Internal(format!("{} is misled after {}: {fault}", pass.name, session.stage));
        verify_hint(function, hint).map_err(blame)?;
    }
    session.dump = pass.is_among(&options.dump).then(String::new);
    session.stage = pass.name;
    (pass.run)(function, session);
    let verdict = review(function, session);
    close_dump(session, publish);
    verdict
}

/// Turns a panic in `work` into an error that names the stage. `last_panic` gives what the panic said.
#[inline(always)]
pub fn catch_panic<T>(
    session: &mut Session,
    last_panic: fn() -> String,
    work: impl FnOnce(&mut Session) -> Result<T>,
) -> Result<T> {
    jit_ee::unwind::catch_panic(|| work(session))
        .unwrap_or_else(|_| Err(Error::Internal(format!("{} {}", session.stage, last_panic()))))
}

#[cfg(test)]
mod tests;
