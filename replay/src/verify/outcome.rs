//! What a run did, as a list of events, and the first event in which two runs differ.

use std::fmt;
use std::rc::Rc;

use super::Reason;
use super::execute::Callee;
use super::observer::{Effect, Observer, load};
use super::recording::shapes::{Layout, Leaf, Types};
use super::values::heap::Heap;
use super::values::inputs::{Chooser, Domain};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned(Vec<u8>),
    Threw(Exception),
    /// Did what no correct code does.
    Broke(String),
    /// Reached beyond the memory that it was given, as unsafe code does on arguments that break its contract.
    Strayed,
    TimedOut,
}

impl Ending {
    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Broke(_))
    }

    /// Whether the run stopped at some point on its way to a throw, which need not be the same point on both sides.
    fn is_cut_short(&self) -> bool {
        matches!(self, Self::Threw(Exception::Created(_) | Exception::Unknown))
    }

    fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Threw(Exception::Unknown), Self::Threw(_)) | (Self::Threw(_), Self::Threw(Exception::Unknown)) => {
                true
            }
            // One compiler allocates the exception first, and the other its constructor's arguments, which may throw.
            (Self::Threw(one), Self::Threw(other)) => one == other || one.leads_to(other) || other.leads_to(one),
            _ => self == other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exception {
    /// From a fault or from a runtime routine.
    Raised(&'static str),
    /// The run allocated an exception, the first of these. Compilers differ on whether the constructor's arguments
    /// have been evaluated by then, so memory is not compared. The others are what was thrown on the way from there.
    Created(Vec<String>),
    /// The run entered a method that never returns and could not be followed to the end, or threw a made-up object.
    Unknown,
}

impl Exception {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Raised(name) => Some(name),
            Self::Created(names) => names.first().map(String::as_str),
            Self::Unknown => None,
        }
    }

    fn leads_to(&self, other: &Self) -> bool {
        matches!(self, Self::Created(names) if names.iter().any(|name| Some(name.as_str()) == other.name()))
    }
}

/// A part of an argument.
pub struct Value {
    pub leaf: Leaf,
    /// Nothing if it may be anything, because it was never set or is a made-up message.
    pub bits: Option<u64>,
    /// Whether it is in a local, and may be left from when an earlier opaque call was given that.
    pub is_left_over: bool,
}

/// An opaque call, with what the callee could see.
pub struct Call {
    pub callee: Rc<Callee>,
    pub arguments: Vec<Value>,
    pub heap: Vec<u8>,
    /// The run's guess by then.
    pub guess: Option<Reason>,
    /// Whether the other side may rightly call another method in its place, or none.
    pub is_avoidable: bool,
}

/// What happened in a run that may explain a difference of one particular kind.
#[derive(Clone, Copy, Default)]
pub struct Doubts {
    /// Why the rule that it broke may have been broken by the IL, on what we made up.
    pub broken_rule: Option<Reason>,
    /// Whether it timed out by stopping too often, which takes far less work than using up its time.
    pub is_out_of_stops: bool,
}

/// A run that has ended, with the heap as it left it.
pub struct Run {
    pub ending: Ending,
    pub calls: Vec<Call>,
    pub heap: Heap,
    /// With the choices that were made during the run.
    pub chooser: Chooser,
    /// Why a difference from the other side would prove nothing, if it would not.
    pub guess: Option<Reason>,
    pub doubts: Doubts,
}

impl Run {
    /// Whether both left the very same bytes, as they mostly do. That spares putting them into words.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        let bits = |value: &Value| value.bits;
        let is_same_call = |(one, other): (&Call, &Call)| {
            Rc::ptr_eq(&one.callee, &other.callee)
                && one.heap == other.heap
                && one.arguments.iter().map(bits).eq(other.arguments.iter().map(bits))
        };
        self.ending == other.ending
            && self.heap.bytes == other.heap.bytes
            && self.calls.len() == other.calls.len()
            && self.calls.iter().zip(&other.calls).all(is_same_call)
    }
}

#[derive(Clone)]
pub enum Action {
    Called(Rc<Callee>),
    Ended(Ending),
}

#[derive(Clone)]
pub struct Event {
    pub action: Action,
    /// The arguments or the result, and each place in memory that has changed.
    effects: Vec<Effect>,
    /// How many of the effects are a call's arguments, whose paths may also be those of the method's own.
    arguments: usize,
    /// The paths of the arguments that were never set, and so may be anything.
    unset: Vec<String>,
    left_over: Vec<String>,
    guess: Option<Reason>,
    is_avoidable: bool,
}

impl Event {
    /// Why it proves nothing that this event differs from `other`, if it does not.
    pub fn excuse(&self, other: &Self) -> Option<Reason> {
        let is_avoided = !self.is_like(other) && (self.is_avoidable || other.is_avoidable);
        let is_uninitialised = self.is_like(other) && (self.is_only_uncleared(other) || other.is_only_uncleared(self));
        let guess = self.guess.or(other.guess);
        guess.or(is_avoided.then_some(Reason::Inlined)).or(is_uninitialised.then_some(Reason::Uninitialised))
    }

    /// Whether the only difference is in locals that `other` has cleared since an earlier call. A method that does
    /// not ask for its locals to be cleared may get either.
    fn is_only_uncleared(&self, other: &Self) -> bool {
        let is_cleared = |path: &String| {
            other.effects.iter().any(|effect| effect.0 == *path && ["0", "0.0", "null", "false"].contains(&&*effect.1))
        };
        let differing = self.beside(other).effects;
        !differing.is_empty() && differing.iter().all(|(path, _)| self.left_over.contains(path) && is_cleared(path))
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.action {
            Action::Called(_) => None,
            Action::Ended(ending) => Some(ending),
        }
    }

    /// Whether both are calls of one method, or both are endings.
    pub fn is_like(&self, other: &Self) -> bool {
        match (&self.action, &other.action) {
            (Action::Called(one), Action::Called(other)) => Rc::ptr_eq(one, other),
            (one, other) => matches!((one, other), (Action::Ended(_), Action::Ended(_))),
        }
    }

    /// The effects that can be held against those of `other`.
    fn comparable<'e>(&'e self, other: &'e Self) -> impl Iterator<Item = &'e Effect> {
        let is_within = |path: &str, unset: &str| {
            path.strip_prefix(unset).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
        };
        let (arguments, memory) = self.effects.split_at(self.arguments);
        arguments.iter().filter(move |(path, _)| !other.unset.iter().any(|unset| is_within(path, unset))).chain(memory)
    }

    fn agrees_with(&self, other: &Self, domain: Domain) -> bool {
        let agree = |(one, other): (&Effect, &Effect)| {
            one == other || domain == Domain::Tame && one.0 == other.0 && is_close(&one.1, &other.1)
        };
        self.is_like(other)
            && self.ending() == other.ending()
            && self.comparable(other).count() == other.comparable(self).count()
            && self.comparable(other).zip(other.comparable(self)).all(agree)
    }

    /// The event without the effects that `other` has too.
    pub fn beside(&self, other: &Self) -> Self {
        let effects = self.comparable(other).filter(|effect| !other.effects.contains(effect)).cloned().collect();
        Self { effects, arguments: 0, ..self.clone() }
    }
}

/// Whether two floating-point numbers differ in nothing but their rounding.
fn is_close(one: &str, other: &str) -> bool {
    /// The coarsest estimate, arm64's, has 8 good bits.
    const TOLERANCE: f64 = 1.0 / 64.0;
    let float = |text: &str| text.parse::<f64>().ok().filter(|_| text.contains(['.', 'e']));
    float(one)
        .zip(float(other))
        .is_some_and(|(one, other)| (one - other).abs() <= TOLERANCE * one.abs().max(other.abs()))
}

/// The opaque calls of a run in order, and then its ending.
pub struct Outcome {
    events: Vec<Event>,
    ending: Ending,
}

impl Outcome {
    pub fn of(run: &Run, result: Option<&Layout>, types: &Types) -> Self {
        let mut observer = Observer::new(&run.heap, types);
        let mut events = Vec::new();
        for Call { callee, arguments, heap, guess, is_avoidable } in &run.calls {
            let mut unset = Vec::new();
            let left_over = arguments.iter().filter(|value| value.is_left_over);
            let left_over = left_over.map(|value| value.leaf.path.clone()).collect();
            for Value { leaf, bits, .. } in arguments {
                bits.map_or_else(|| unset.push(leaf.path.clone()), |bits| observer.note(leaf, bits));
            }
            let arguments = observer.effects.len();
            observer.note_memory(heap);
            let effects = std::mem::take(&mut observer.effects);
            events.push(Event {
                action: Action::Called(callee.clone()),
                effects,
                arguments,
                unset,
                left_over,
                guess: *guess,
                is_avoidable: *is_avoidable,
            });
        }
        if let (Ending::Returned(bytes), Some(layout)) = (&run.ending, result) {
            layout.placed("result", 0).for_each(|leaf| observer.note(&leaf, load(bytes, leaf.offset, leaf.size)));
        }
        if matches!(run.ending, Ending::Returned(_) | Ending::Threw(Exception::Raised(_))) {
            observer.note_memory(&run.heap.bytes);
        }
        let ending =
            if let Ending::Returned(_) = run.ending { Ending::Returned(Vec::new()) } else { run.ending.clone() };
        let action = Action::Ended(ending.clone());
        events.push(Event {
            action,
            effects: observer.effects,
            arguments: 0,
            unset: Vec::new(),
            left_over: Vec::new(),
            guess: run.guess,
            is_avoidable: false,
        });
        Self { events, ending }
    }

    /// Each side's event at the first point where they differ. A broken rule comes before all else.
    pub fn first_difference(&self, other: &Self, domain: Domain) -> Option<[Event; 2]> {
        let last = || Some([self.events.last()?.clone(), other.events.last()?.clone()]);
        if self.ending.is_broken() != other.ending.is_broken() {
            return last();
        }
        let (one, another) =
            self.events.iter().zip(&other.events).find(|(one, other)| !one.agrees_with(other, domain))?;
        let both_threw = [self, other].iter().all(|outcome| matches!(outcome.ending, Ending::Threw(_)));
        let has_ended = one.ending().or(another.ending()).is_some();
        if both_threw && has_ended && (self.ending.is_cut_short() || other.ending.is_cut_short()) {
            return last().filter(|_| !self.ending.agrees_with(&other.ending));
        }
        Some([one.clone(), another.clone()])
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.action {
            Action::Called(callee) => write!(f, "called {}", callee.name)?,
            Action::Ended(Ending::Returned(_)) => f.write_str("returned")?,
            Action::Ended(Ending::Threw(exception)) => {
                write!(f, "threw {}", exception.name().unwrap_or("an exception"))?
            }
            Action::Ended(Ending::Broke(how)) => f.write_str(how)?,
            Action::Ended(Ending::Strayed) => f.write_str("accessed memory that it was not given")?,
            Action::Ended(Ending::TimedOut) => f.write_str("did not finish")?,
        }
        if self.effects.is_empty() { Ok(()) } else { write!(f, " with {}", assignments(&self.effects)) }
    }
}

pub fn assignments(values: &[Effect]) -> String {
    values.iter().map(|(path, value)| format!("{path} = {value}")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An event with `local` behind its first argument, and `memory` behind the first argument of the method.
    fn event(local: Option<&str>, memory: &str) -> Event {
        let path = || "arg0[0]".to_owned();
        Event {
            action: Action::Ended(Ending::Returned(Vec::new())),
            effects: local.into_iter().chain([memory]).map(|value| (path(), value.to_owned())).collect(),
            arguments: local.iter().len(),
            unset: local.is_none().then(path).into_iter().collect(),
            left_over: Vec::new(),
            guess: None,
            is_avoidable: false,
        }
    }

    #[test]
    fn an_unset_argument_of_a_call_is_not_confused_with_the_methods_own() {
        assert!(event(None, "7").agrees_with(&event(Some("0"), "7"), Domain::Any));
        assert!(!event(None, "7").agrees_with(&event(None, "8"), Domain::Any));
    }
}
