//! `run`: offering each method to another JIT first, with the stock JIT taking what that declines.

use jit_collections::live::RunPlan;
use jit_collections::live::log::{Message, Offer, Verdict, WARNING};
use jit_collections::names;
use jit_ee::server::{self, listen};
use jit_ee::{Compiler, Host, JitInfo, JitResult, Library, MethodInfo, metadata, unwind};

use crate::{Compiled, Failure, Log, complain};

pub(crate) struct Runner {
    jit: Compiler,
    names_all: bool,
    log: Log,
}

impl Runner {
    /// Nothing if the JIT does not fit the runtime.
    pub(crate) fn new(plan: &RunPlan, log: Log, stock: Compiler, host: Host) -> Result<Option<Self>, Failure> {
        let jit = plan.library.as_ref().map_or(Ok(stock), |library| Library::load(library)?.start(host))?;
        let runtime = stock.interface();
        if jit.interface() != runtime {
            complain(&format!("{WARNING}the JIT is for {}, so a {runtime} process ran without it", jit.interface()));
            return Ok(None);
        }
        Ok(Some(Self { jit, names_all: plan.names_all, log }))
    }

    pub(crate) fn compile<'a>(&self, stock: Compiler, info: JitInfo<'a>, method: &MethodInfo<'a>) -> Compiled {
        let (returned, reports) = listen(info, |tap| unwind::catch_foreign(|| self.jit.compile(tap, method)));
        let verdict = verdict(returned.as_ref().ok(), &reports);
        // While an exception of the runtime's is in flight, no question may throw another.
        let may_ask = returned.is_ok() && (self.names_all || verdict != Verdict::Compiled);
        let name = may_ask.then(|| info.run_with_error_trap(|| names::method(info, method.method))).flatten();
        let name = name.unwrap_or_else(|| names::short_method(info, method.method));
        self.log.write(|logger| logger.write(&Message::Offered(Offer { name, verdict })));
        match returned {
            // The method throws `InvalidProgramException`. The stock JIT does not survive all invalid IL.
            Ok(settled @ (Ok(_) | Err(JitResult::BAD_CODE))) => settled,
            Ok(Err(_)) => stock.compile(info, method),
            Err(exception) => exception.rethrow(),
        }
    }
}

/// What became of an offer. `returned` is nothing if an exception left the JIT, and `reports` are its metadata.
pub(crate) fn verdict(returned: Option<&Compiled>, reports: &[(String, Vec<u8>)]) -> Verdict {
    let reported = |key| server::reported(reports, key);
    match returned {
        Some(Ok(_)) => Verdict::Compiled,
        Some(Err(JitResult::SKIPPED)) => {
            Verdict::Declined(reported(metadata::DECLINE_REASON).unwrap_or("no reason given".into()))
        }
        Some(Err(JitResult::BAD_CODE)) => Verdict::Declined("invalid IL".into()),
        Some(Err(other)) => Verdict::Failed(reported(metadata::FAILURE).unwrap_or_else(|| format!("{other:?}"))),
        None => Verdict::Declined("the runtime threw an exception".into()),
    }
}
