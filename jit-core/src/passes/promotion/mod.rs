//! Struct promotion: keeps fields of struct locals in variables of their own, which SSA then takes.
//!
//! `uses` gathers the accesses and `liveness` finds the bytes that matter at each. `plan` picks the fields: by declaration
//! (`old`), or physically, by access (`partition`, `completion`) and profit (`cost`). `rewrite` then serves both kinds alike.

mod completion;
mod cost;
mod liveness;
mod old;
mod partition;
mod plan;
mod rewrite;
mod uses;

use crate::analysis::accesses::is_private_aggregate;
use crate::ir::Function;
use crate::options::Promotion;
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    let mode = match session.options.promotion {
        Promotion::Physical | Promotion::Both if !session.options.enable.physical_promotion => Promotion::Old,
        mode => mode,
    };
    plan::account_for_others(function, mode, session);
    if !function.locals.iter().any(|data| is_private_aggregate(data.flags)) {
        return;
    }
    let cfg = session.take_cfg(function);
    let mut uses = uses::Uses::collect(function);
    let liveness = (!uses.all.is_empty()).then(|| liveness::Liveness::compute(function, &cfg.graph.order, &mut uses));
    session.cfg = Some(cfg);
    let Some(liveness) = liveness else { return };
    plan::decide(function, &mut uses, mode, session);
    rewrite::run(function, &uses, &liveness, mode, session);
}
