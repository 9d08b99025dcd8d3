//! Decides on each candidate's fields, by the old rules, the physical ones or both, and explains the decisions.

use super::cost::{Model, Plan};
use super::old::{self, Verdict};
use super::uses::{Candidate, CandidateId, Uses};
use super::{completion, partition};
use crate::analysis::accesses::{AccessKind, is_private};
use crate::ir::{Function, LocalData, LocalFlags, RetainCopied, Table, Type};
use crate::options::Promotion;
use crate::session::{Counter, Session};

/// Each local is priced against its neighbours' latest plans.
const MOST_PRICING_ROUNDS: usize = 3;
/// A local with more fields than this starts out in memory, so that large copies do not talk each other into registers.
const MOST_PRESUMED_FIELDS: usize = 4;

/// Leaves each candidate with just the fields to promote.
pub fn decide(function: &Function, uses: &mut Uses, mode: Promotion, session: &mut Session) {
    apply_switches(function, uses, mode, session);
    let mut is_open = Table::filled(false, uses.candidates.len());
    for id in uses.candidates.keys() {
        // A scalar or vector that is viewed as something else is no struct, and is treated alike in every mode.
        let is_struct = function.locals[uses.candidates[id].local].ty == Type::Void;
        let physical = match mode {
            _ if !is_struct => true,
            Promotion::None => false,
            Promotion::Old | Promotion::Both => !promote_by_declaration(function, uses, id, mode, session),
            Promotion::Physical => true,
        };
        if physical && uses.candidates[id].refusal.is_none() {
            partition::observe(function, uses, id, &session.options.enable);
        }
        match uses.candidates[id].refusal.filter(|_| physical) {
            Some(reason) => session.explain(|| format!("{:?}: not promoted: {reason}", uses.candidates[id].local)),
            None => is_open[id] = physical,
        }
    }
    if is_open.contains(&true) {
        promote_physically(function, uses, &is_open, session);
    }
    for candidate in uses.candidates.iter_mut().filter(|candidate| !candidate.fields.is_empty()) {
        if !session.decisions.allow(|| format!("promotion of {:?}: {}", candidate.local, list(candidate))) {
            candidate.fields.clear();
        }
    }
}

/// Sends through memory the uses that an option forbids to serve from fields.
fn apply_switches(function: &Function, uses: &mut Uses, mode: Promotion, session: &Session) {
    let enable = session.options.enable;
    if enable.field_lists && enable.register_fields && enable.multi_register_values || mode == Promotion::None {
        return;
    }
    for it in uses.all.iter_mut() {
        it.through_memory |= match it.access.kind {
            AccessKind::Load(_) => it.piece && !enable.field_lists,
            AccessKind::StackStruct(_) => !enable.field_lists,
            AccessKind::Store(_) => {
                let has_siblings = function.results_of(function.definition(function[it.inst].arg(0))).count() > 1;
                it.piece && !enable.register_fields || has_siblings && !enable.multi_register_values
            }
            _ => false,
        };
    }
}

/// Returns whether that settles the local, so that physical promotion has to leave it alone.
fn promote_by_declaration(
    function: &Function,
    uses: &mut Uses,
    id: CandidateId,
    mode: Promotion,
    session: &mut Session,
) -> bool {
    let local = uses.candidates[id].local;
    match old::judge(function, uses, id) {
        Verdict::Independent(fields) => {
            uses.candidates[id].fields = fields;
            if mode == Promotion::Both {
                uses.candidates[id].promote(|_| true);
            }
            session.explain(|| format!("{local:?}: promoted by its declared fields: {}", list(&uses.candidates[id])));
            true
        }
        Verdict::Dependent(reason) if mode == Promotion::Both && session.options.enable.reinterpretation => {
            session.explain(|| format!("{local:?}: left to physical promotion: {reason}"));
            false
        }
        Verdict::Dependent(reason) => {
            session.count(Counter::DependentPromotions, 1);
            session.explain(|| format!("{local:?}: promoted dependently, so its fields stay in memory: {reason}"));
            true
        }
        Verdict::Refused(reason) => {
            session.explain(|| format!("{local:?}: not promoted by its declared fields: {reason}"));
            if mode == Promotion::Old
                && let Some(whole) = old::whole_register(function, uses, id)
            {
                uses.candidates[id].fields.push(whole);
                session.explain(|| format!("{local:?}: kept whole in a register"));
            }
            mode == Promotion::Old
        }
    }
}

fn promote_physically(function: &Function, uses: &mut Uses, is_open: &Table<CandidateId, bool>, session: &mut Session) {
    completion::induce(uses, |id| is_open[id]);
    let mut doubtful = Vec::with_capacity(is_open.len());
    for id in uses.candidates.keys().filter(|&id| is_open[id]) {
        uses.candidates[id].complete = completion::fill(function, uses, id);
        let stress = session.options.stress;
        let count = uses.candidates[id].fields.len();
        if stress.shuffle.is_some() {
            uses.candidates[id].promote(|_| session.shuffled().is_some_and(|number| number % 3 != 0));
        } else if stress.promote_all || count == 0 || Model::new(function, uses, id).is_obvious() {
            uses.candidates[id].promote(|_| true);
        } else {
            uses.candidates[id].promote(|_| count <= MOST_PRESUMED_FIELDS);
            doubtful.push(id);
        }
    }
    if !doubtful.is_empty() {
        weigh(function, uses, &doubtful);
    }
    if session.dump.is_some() {
        uses.candidates.keys().filter(|&id| is_open[id]).for_each(|id| explain(function, uses, id, session));
    }
    let undecided = if session.options.stress.shuffle.is_some() { uses.candidates.keys().collect() } else { doubtful };
    undecided.into_iter().for_each(|id| uses.candidates[id].fields.retain_copied(|field| field.promoted));
}

fn weigh(function: &Function, uses: &mut Uses, doubtful: &[CandidateId]) {
    let mut is_stale = Table::filled(true, uses.candidates.len());
    for _ in 0..MOST_PRICING_ROUNDS {
        let mut again = false;
        for &id in doubtful {
            if !std::mem::take(&mut is_stale[id]) {
                continue;
            }
            let estimate = Model::new(function, uses, id).estimate();
            let plan = estimate.choose();
            if uses.candidates[id].promote(|field| estimate.promotes(plan, field)) {
                for partner in uses.live_uses(id).filter_map(|it| it.partner) {
                    is_stale[uses.all[partner].candidate] = true;
                    again = true;
                }
            }
        }
        if !again {
            break;
        }
    }
}

fn explain(function: &Function, uses: &Uses, id: CandidateId, session: &mut Session) {
    let candidate = &uses.candidates[id];
    let estimate = Model::new(function, uses, id).estimate();
    let promoted = candidate.fields.iter().filter(|field| field.promoted).count();
    let in_memory = estimate.price(Plan::None);
    let all = estimate.price(Plan::All);
    let outcome = match candidate.fields.len() {
        0 if candidate.complete => "removed: nothing reads it".to_owned(),
        0 => "not promoted: it is only moved whole, and is too large".to_owned(),
        _ if promoted == 0 => {
            format!("not promoted: it costs {in_memory:.2} in memory and would cost {all:.2} in fields")
        }
        fields => {
            let chosen = if promoted == fields { all } else { estimate.price(Plan::Profitable) };
            format!("promoted {promoted} of {fields} fields: cost {chosen:.2}, gain {:.2}", in_memory - chosen)
        }
    };
    session.explain(|| format!("{:?}: {outcome}", candidate.local));
    for (field, gain) in candidate.fields.iter().zip(estimate.gains) {
        let verdict = if field.promoted { "promoted" } else { "in memory" };
        session.explain(|| format!("    {:?} at {}: {verdict}, gain on its own {gain:.2}", field.ty, field.offset));
    }
}

fn list(candidate: &Candidate) -> String {
    let fields = candidate.fields.iter().map(|field| format!("{:?} at {}", field.ty, field.offset));
    fields.collect::<Vec<_>>().join(", ")
}

/// Accounts for the structs that are no candidates. Old promotion splits exposed ones all the same, dependently.
pub fn account_for_others(function: &Function, mode: Promotion, session: &mut Session) {
    if session.dump.is_none() && matches!(mode, Promotion::Physical | Promotion::None) {
        return;
    }
    let is_struct = |data: &LocalData| data.ty == Type::Void && !is_private(data.flags);
    for (local, data) in function.locals.entries().filter(|(_, data)| is_struct(data)) {
        let reason =
            if data.flags.contains(LocalFlags::EXPOSED) { "its address escapes" } else { "the runtime reads it" };
        let splits = mode == Promotion::Old || mode == Promotion::Both && !session.options.enable.reinterpretation;
        if splits && old::declared_fields(function, data).is_ok() {
            session.count(Counter::DependentPromotions, 1);
            session.explain(|| format!("{local:?}: promoted dependently, so its fields stay in memory: {reason}"));
        } else {
            session.explain(|| format!("{local:?}: not promoted: {reason}"));
        }
    }
}
