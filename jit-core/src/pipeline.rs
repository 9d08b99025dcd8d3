//! The passes in order. The table gives each its dump, off switch and verifier run.

use crate::error::{Error, Result};
use crate::ir::{Function, verify};
use crate::passes;
use crate::session::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    /// Also on the fast path.
    Always,
    /// In optimised code, where later passes depend on it.
    Optimizing,
    /// In optimised code, unless `JitSkipPasses` names it.
    Optional,
}

struct Pass {
    name: &'static str,
    when: When,
    run: fn(&mut Function, &mut Session),
}

const PASSES: &[Pass] = &[
    Pass { name: "addresses", when: When::Optimizing, run: passes::addresses::run },
    Pass { name: "copies", when: When::Optional, run: passes::copies::run },
    Pass { name: "promotion", when: When::Optimizing, run: passes::promotion::run },
    Pass { name: "zeroing", when: When::Optional, run: passes::zeroing::run },
    Pass { name: "handlers", when: When::Optional, run: passes::flow::handlers::run },
    Pass { name: "threading", when: When::Optional, run: passes::flow::threading::run },
    Pass { name: "ssa", when: When::Optional, run: passes::ssa::run },
    Pass { name: "numbering", when: When::Optional, run: passes::numbering::run },
    Pass { name: "masks", when: When::Optional, run: passes::masks::run },
    Pass { name: "dead-code", when: When::Optional, run: passes::dead_code::run },
    Pass { name: "rethreading", when: When::Optional, run: passes::flow::threading::run_again },
    Pass { name: "loops", when: When::Optional, run: passes::loops::run },
    Pass { name: "division", when: When::Optional, run: passes::division::run },
    Pass { name: "branches", when: When::Optional, run: passes::flow::polish },
    Pass { name: "shortcuts", when: When::Always, run: passes::shortcuts::run },
    Pass { name: "cookies", when: When::Always, run: passes::cookies::run },
    Pass { name: "layout", when: When::Always, run: passes::layout::run },
];

pub const IMPORT: &str = "import";
pub const BACKEND: &str = "backend";

pub fn stage_names() -> impl Iterator<Item = &'static str> {
    [IMPORT].into_iter().chain(PASSES.iter().map(|pass| pass.name)).chain([BACKEND])
}

pub fn optional_pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().filter(|pass| pass.when == When::Optional).map(|pass| pass.name)
}

/// Runs one stage with its dump open if the user asked for it, and publishes that at once, so that it
/// outlives a panic in a later stage.
#[inline(always)]
pub fn stage<T>(name: &str, session: &mut Session, publish: &dyn Fn(&str), run: impl FnOnce(&mut Session) -> T) -> T {
    session.dump = session.options.dump.contains(&name).then(String::new);
    let result = run(session);
    if let Some(dump) = session.dump.take() {
        publish(&format!("; ---- {name} ----\n{dump}\n"));
    }
    result
}

/// Dumps and verifies what a stage left.
pub fn review(name: &str, function: &Function, session: &mut Session) -> Result<()> {
    session.explain(|| function.to_string());
    if session.options.verify {
        verify(function)
            .and_then(|()| session.heap_reads.verify(function))
            .map_err(|fault| Error::Internal(format!("invalid IR after {name}: {fault}")))?;
        if session.shape.as_ref().is_some_and(|shape| !shape.is_current(function)) {
            return Err(Error::Internal(format!("{name} left an outdated analysis")));
        }
    }
    Ok(())
}

pub fn run_passes(function: &mut Function, session: &mut Session, publish: &dyn Fn(&str)) -> Result<()> {
    let options = session.options;
    let is_watched = options.verify || !options.dump.is_empty();
    for pass in PASSES {
        let wanted = match pass.when {
            When::Always => true,
            When::Optimizing => session.optimize,
            When::Optional => session.optimize && !options.skip.contains(&pass.name),
        };
        if wanted && !is_watched {
            (pass.run)(function, session);
        } else if wanted {
            stage(pass.name, session, publish, |session| {
                (pass.run)(function, session);
                review(pass.name, function, session)
            })?;
        }
    }
    Ok(())
}
