//! Checks register allocation, and what is reported to the collector, by running the emitted moves symbolically.
//!
//! Each register and spill slot holds the name of one virtual register, or nothing known. A move copies the name, an
//! instruction must find the names of its uses where it reads them, and blocks meet by keeping what all their ways in
//! agree on. Wherever a collection can happen, a reference that is not reported goes stale and so is forgotten, and
//! whatever is reported must be a reference that has never gone stale. It knows nothing of how choices were made.

use super::allocate::{Location, Move, Slot};
use super::code::{Constraints, Node, Operand, Traits, VReg};
use super::emit::{Method, Tracker};
use super::registers::{Class, Clobbers, Reg};
use crate::ir::{Index, Table, Type};

/// Something that the emitter wrote. Offsets are those that the [`Tracker`] noted.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Block(Node),
    Edge(usize),
    Move { step: Move, start: u32, end: u32 },
    Inst { index: usize, start: u32, end: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Content {
    name: VReg,
    /// `Ref`, `ByRef`, `I64` for anything else, or `Void` if it may be anything.
    kind: Type,
}

const UNKNOWN: Content = Content { name: VReg::NONE, kind: Type::Void };

fn kind_of(ty: Type) -> Type {
    if ty.is_gc() { ty } else { Type::I64 }
}

/// The registers, then the slots.
type State = Vec<Content>;
type Checked = Result<(), String>;

/// How closely what is reported at an offset must match the state there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Report {
    Exact,
    /// At a return address, it may already describe later steps that have no code.
    MayBeAhead,
}

struct Checker<'a> {
    method: Method<'a>,
    tracker: &'a Tracker,
}

pub fn check(method: Method, trace: &[Event], tracker: &Tracker) -> Checked {
    let code = method.code;
    let checker = Checker { method, tracker };
    let mut in_block = Table::<Node, &[Event]>::filled(&[], code.nodes.len());
    let mut on_edge = vec![None; code.edges.len()];
    for events in trace.chunk_by(|_, next| !matches!(next, Event::Block(_) | Event::Edge(_))) {
        match events[0] {
            Event::Block(node) => in_block[node] = &events[1..],
            Event::Edge(edge) => on_edge[edge] = Some(&events[1..]),
            _ => return Err("code before the first block".to_owned()),
        }
    }
    let unknown = vec![UNKNOWN; Reg::LIMIT + method.allocation.slots.len()];
    let mut entries = Table::<Node, Option<State>>::filled(None, code.nodes.len());
    let mut due: std::collections::BTreeSet<_> =
        code.nodes.keys().filter(|&node| code.nodes[node].predecessors == 0).collect();
    while let Some(node) = due.pop_first() {
        let mut state = entries[node].clone().unwrap_or_else(|| unknown.clone());
        checker.run(in_block[node], &mut state).map_err(|error| format!("allocation of {node:?}: {error}"))?;
        // An edge of a switch has no events of its own if it shares those of an equal one.
        for (edge, events) in code.nodes[node].edges.range().filter_map(|edge| Some((edge, on_edge[edge]?))) {
            let target = code.edges[edge].to;
            let mut state = state.clone();
            let crossed = checker.run(events, &mut state).and_then(|()| checker.bind_params(edge, &mut state));
            crossed.map_err(|error| format!("allocation from {node:?} to {target:?}: {error}"))?;
            if meet(&mut entries[target], state) {
                due.insert(target);
            }
        }
    }
    Ok(())
}

/// Returns whether the entry state changed.
fn meet(entry: &mut Option<State>, state: State) -> bool {
    let Some(entry) = entry else { return entry.replace(state).is_none() };
    let mut changed = false;
    for (known, other) in entry.iter_mut().zip(state).filter(|(known, other)| **known != *other) {
        let name = if known.name == other.name { known.name } else { VReg::NONE };
        let met = Content { name, kind: if known.kind == other.kind { known.kind } else { Type::Void } };
        changed |= std::mem::replace(known, met) != met;
    }
    changed
}

impl Checker<'_> {
    fn run(&self, events: &[Event], state: &mut State) -> Checked {
        events.iter().try_for_each(|event| match *event {
            Event::Move { step, start, end } => {
                // A move that became half of the instruction before it has no offset of its own.
                let collected = if end > start { self.collect(start, Report::Exact, state) } else { Ok(()) };
                collected.map(|()| self.transfer(step, state))
            }
            Event::Inst { index, start, end } => {
                self.instruction(index, start, end, state).map_err(|error| format!("instruction {index}: {error}"))
            }
            Event::Block(_) | Event::Edge(_) => Ok(()),
        })
    }

    fn slot(&self, vreg: VReg) -> usize {
        Reg::LIMIT + self.method.allocation.variables[vreg].slot.index()
    }

    fn index(&self, location: Location) -> usize {
        location.as_reg().map_or_else(|| self.slot(location.owner()), Reg::index)
    }

    fn place(&self, operand: &Operand) -> usize {
        if operand.reg.is_some() { operand.reg.index() } else { self.slot(operand.vreg) }
    }

    fn value(&self, vreg: VReg) -> Content {
        Content { name: vreg, kind: kind_of(self.method.code.vregs[vreg].ty) }
    }

    fn transfer(&self, step: Move, state: &mut State) {
        if step.swap {
            return state.swap(self.index(step.to), self.index(step.from));
        }
        let source = match step.from.as_reg() {
            None if self.method.allocation.variables[step.from.owner()].constant => self.value(step.from.owner()),
            _ => state[self.index(step.from)],
        };
        state[self.index(step.to)] =
            if source.kind == Type::Void { UNKNOWN } else { Content { kind: kind_of(step.ty), ..source } };
    }

    fn instruction(&self, index: usize, start: u32, end: u32, state: &mut State) -> Checked {
        let Method { code, registers, .. } = self.method;
        let inst = code.insts[index];
        if end > start {
            self.collect(start, Report::Exact, state)?;
        }
        let (uses, results) = code.operands[inst.operands()].split_at(inst.uses.into());
        for operand in uses.iter().chain(results) {
            if !self.is_satisfied(operand, uses, results) {
                return Err(format!("{operand:?} is not where it may be"));
            }
        }
        if let Some(wrong) = uses.iter().find(|operand| state[self.place(operand)].name != operand.vreg) {
            return Err(format!("{wrong:?} finds {:?}", state[self.place(wrong)]));
        }
        registers.clobbers[inst.clobbers as usize].into_iter().for_each(|reg| state[reg.index()] = UNKNOWN);
        if inst.traits.contains(Traits::UNMANAGED) {
            state[..Reg::LIMIT]
                .iter_mut()
                .filter(|content| content.kind.is_gc())
                .for_each(|content| *content = UNKNOWN);
        }
        results.iter().for_each(|result| state[self.place(result)] = self.value(result.vreg));
        if inst.clobbers == Clobbers::Call {
            self.tracker.report_at(end).ok_or("the call's return address is not reported")?;
            self.collect(end, Report::MayBeAhead, state)?;
        }
        Ok(())
    }

    fn is_satisfied(&self, operand: &Operand, uses: &[Operand], results: &[Operand]) -> bool {
        let Operand { reg, vreg, .. } = *operand;
        if !reg.is_some() {
            return operand.has(Constraints::SLOT_OK);
        }
        let holders = |operands: &[Operand]| operands.iter().filter(|other| other.reg == reg).count();
        reg.is(Class::of(self.method.code.vregs[vreg].ty))
            && (operand.has(Constraints::FIXED)
                || !operand.has(Constraints::LOW)
                || self.method.registers.low.contains(reg))
            && (!operand.has(Constraints::TIED) || results[0].reg == reg)
            && (!operand.has(Constraints::EARLY_CLOBBER) || holders(uses) == 0)
            && (!operand.has(Constraints::DEF) || holders(results) == 1)
    }

    /// Each parameter's places must hold its argument, and take its name. One may have been forgotten instead, since a
    /// call that returns to the label is described by what the block goes on to need. Any use of it then fails.
    fn bind_params(&self, edge: usize, state: &mut State) -> Checked {
        let Method { code, allocation, .. } = self.method;
        let target = code.edges[edge].to;
        let args = code.list(code.edges[edge].args);
        let params = code.list(code.nodes[target].params);
        for ((&param, &arg), place) in params.iter().zip(args).zip(allocation.entry(target)) {
            let in_slot =
                (place.in_slot() || allocation.variables[param].stored_at_definition).then(|| self.slot(param));
            for index in in_slot.into_iter().chain(place.reg().is_some().then(|| place.reg().index())) {
                match state[index] {
                    Content { name, .. } if name == arg => state[index] = self.value(param),
                    UNKNOWN => {}
                    other => return Err(format!("{param:?} wants {arg:?} and finds {other:?}")),
                }
            }
        }
        Ok(())
    }

    /// Simulates a collection at this offset, if there can be one.
    fn collect(&self, offset: u32, report: Report, state: &mut State) -> Checked {
        let Some(snapshot) = self.tracker.report_at(offset) else { return Ok(()) };
        let registers = Reg::each(Class::General, u32::MAX).map(|reg| (reg.index(), snapshot.live.regs.type_of(reg)));
        let slots = self.method.frame.tracked_index.entries().map(|(slot, tracked): (Slot, _)| {
            let live = tracked.is_some_and(|bit| self.tracker.reports_slot(snapshot, bit));
            (Reg::LIMIT + slot.index(), if live { self.method.allocation.slots[slot].ty } else { Type::I64 })
        });
        for (index, reported) in registers.chain(slots) {
            let content = &mut state[index];
            if !reported.is_gc() && content.kind.is_gc() {
                *content = UNKNOWN;
            } else if report == Report::Exact
                && reported.is_gc()
                && content.kind != reported
                && content.kind != Type::Ref
            {
                return Err(format!("at {offset:#x}, place {index} is reported as {reported:?} and holds {content:?}"));
            }
        }
        Ok(())
    }
}
