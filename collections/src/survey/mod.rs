//! The survey: asking what any JIT would need for a method, going by its IL alone.
//!
//! A JIT that differs from the recorded ones asks other questions, and one that the recording cannot answer is a miss.
//! So after the real compile, the recorder walks the IL of the method and of its plausible inlinees, and asks about
//! each token, type and name. The answers go to the pool, so each body, class and callee is looked at once a process.

mod body;
mod members;
mod values;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jit_ee::server::{InlineDecision, Symbol};
use jit_ee::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Tier, names};

/// How far inlinees are followed. One that asks to be inlined costs less depth than one that is merely small.
const DEPTH_BUDGET: u8 = 12;
const FORCED_DEPTH_COST: u8 = 1;
const OPTIONAL_DEPTH_COST: u8 = 4;
/// RyuJIT's limit on the IL of a method that does not ask to be inlined, where there is no profile.
const MAX_INLINEE_IL: usize = 128;
/// The most inlinees that are looked at for one method.
const MAX_INLINEES: usize = 400;
/// The most of those whose last call may become the method's own tail call.
const MAX_TAIL_INLINEES: usize = 16;

/// A method's body in the instantiation in which a call would inline it.
type Inlinee = (MethodHandle, ContextHandle);

/// What has been looked at.
#[derive(Default)]
struct Seen {
    subjects: FxHashSet<Subject>,
    bodies: FxHashMap<Inlinee, Arc<Links>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Runtime,
    Class(ClassHandle),
    Layout(ClassHandle),
    Callee(MethodHandle),
    Field(FieldHandle),
    Literals(MethodHandle),
    Inlinee(MethodHandle),
    Name(Symbol),
    Address(Address),
}

/// What a body leads to, which each method that may inline it follows anew.
#[derive(Default)]
struct Links {
    depth_cost: u8,
    callees: Vec<Inlinee>,
    tail_calls: Vec<TailCall>,
    /// The class-initialisation questions, whose answers depend on the method being compiled if it is of that class.
    initializations: Vec<(ClassHandle, FieldHandle)>,
}

/// A call that is followed by `ret`.
struct TailCall {
    declared: MethodHandle,
    /// Null unless the call is direct.
    exact: MethodHandle,
    context: ContextHandle,
}

impl Links {
    fn tail_inlinees(&self) -> impl Iterator<Item = Inlinee> {
        self.tail_calls.iter().map(|call| (call.exact, call.context)).filter(|callee| self.callees.contains(callee))
    }
}

/// What the surveys of one process have put into its pool.
pub struct Memory {
    /// That of the process's runtime.
    interface: &'static Interface,
    seen: Mutex<Seen>,
}

impl Memory {
    pub fn new(interface: &'static Interface) -> Self {
        Self { interface, seen: Mutex::default() }
    }

    /// Never held across a question, which can run managed code and with it another compile.
    fn lock(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in what a survey looked at, once its answers are safely in the pool.
    pub fn remember(&self, Findings(findings): Findings) {
        let mut seen = self.lock();
        seen.subjects.extend(findings.subjects);
        seen.bodies.extend(findings.bodies);
    }
}

/// What one survey looked at.
#[derive(Default)]
pub struct Findings(Seen);

/// Whether a JIT may optimise a method, and so inline into it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Optimization {
    Minimal,
    Full,
}

impl From<Tier> for Optimization {
    fn from(tier: Tier) -> Self {
        if tier.is_min_opts() { Self::Minimal } else { Self::Full }
    }
}

/// The survey of one method.
pub struct Survey<'a, 'm> {
    info: JitInfo<'a>,
    memory: &'m Memory,
    seen: &'m mut Seen,
    is_optimized: bool,
}

impl<'a, 'm> Survey<'a, 'm> {
    pub fn new(info: JitInfo<'a>, memory: &'m Memory, findings: &'m mut Findings) -> Self {
        Self { info, memory, seen: &mut findings.0, is_optimized: false }
    }

    /// Asks for the name that a listing will show for `symbol`.
    pub fn name(&mut self, symbol: Symbol) {
        self.once(Subject::Name(symbol), |survey| {
            names::symbol(survey.info, symbol);
            // To allocate a value type is to box it.
            if let Symbol::Class(class) = symbol {
                survey.info.get_class_attribs(class);
            }
        });
    }

    /// Asks what else the listing and the findings of `method` need, where it gets no survey and no replay.
    pub fn account(&mut self, method: &MethodInfo<'a>, inlining: &[InlineDecision]) {
        let info = self.info;
        // A call through a pointer has no callee.
        let callees = inlining.iter().filter_map(|decision| MethodHandle(decision.callee).non_null());
        callees.for_each(|callee| self.name(Symbol::Entry(callee)));
        for clause in (0..method.eh_count).map(|index| info.get_eh_info(method.method, index)) {
            let token = clause.class_token_or_filter_offset;
            let resolve =
                || info.resolve_token(ContextHandle::METHOD_BEING_COMPILED, method.scope, token, TokenKind::CLASS);
            if let Some(caught) = clause.flags.is_empty().then(|| info.run_with_error_trap(resolve)).flatten() {
                self.name(Symbol::Class(caught.class));
            }
        }
    }

    /// Asks for the string literals of a body that may have been inlined. Code that throws builds its literals lazily
    /// from their tokens, so no JIT asks for those, yet a listing needs them.
    pub fn literals(&mut self, body: &MethodInfo) {
        self.once(Subject::Literals(body.method), |survey| {
            for load in il::instructions(body.il()).map_while(Result::ok).filter(|il| il.opcode == il::Opcode::Ldstr) {
                survey.info.get_string_literal(body.scope, load.token(), &mut [], 0);
            }
        });
    }

    /// Asks what it takes to list a body that may have been inlined, and to find its source.
    pub fn inlined_body(&mut self, body: &MethodInfo) {
        self.literals(body);
        self.name(Symbol::Entry(body.method));
        self.once(Subject::Inlinee(body.method), |survey| _ = names::definition(survey.info, body.method));
    }

    /// Surveys something that a JIT met, perhaps by data flow and not by the IL alone.
    pub fn symbol(&mut self, address: Address, symbol: Symbol) {
        self.once(Subject::Address(address), |survey| {
            survey.reach(address);
            survey.name(symbol);
            match symbol {
                Symbol::Method(method) => survey.callee(method),
                Symbol::Class(class) => survey.class(class),
                _ => {}
            }
        });
    }

    /// Surveys the method being compiled and, for optimised code, its plausible inlinees.
    pub fn method(&mut self, method: &MethodInfo<'a>, optimization: Optimization) {
        self.is_optimized = optimization == Optimization::Full;
        self.once(Subject::Runtime, Self::runtime);
        self.callee(method.method);
        let links = self.body(method, ContextHandle::METHOD_BEING_COMPILED);
        self.attempt(|survey| survey.arguments(method));
        if self.is_optimized {
            self.follow(self.info.get_method_class(method.method), &links.callees);
            self.attempt(|survey| survey.follow_tail_calls(method.method, &links));
        }
    }

    /// Visits the inlinees that `callees` lead to, nearest first.
    fn follow(&mut self, root_class: ClassHandle, callees: &[Inlinee]) {
        let mut queue: Vec<_> = callees.iter().map(|callee| (*callee, DEPTH_BUDGET)).collect();
        let mut queued: FxHashSet<_> = callees.iter().copied().collect();
        for position in 0..MAX_INLINEES {
            let Some(&((method, context), budget)) = queue.get(position) else { break };
            let links = self.inlinee((method, context));
            for (_, field) in links.initializations.iter().filter(|(class, _)| *class == root_class) {
                self.attempt(|survey| survey.info.init_class(*field, method, context));
            }
            if let Some(rest @ 1..) = budget.checked_sub(links.depth_cost) {
                queue.extend(
                    links.callees.iter().filter(|callee| queued.insert(**callee)).map(|callee| (*callee, rest)),
                );
            }
        }
    }

    /// Where a tail call is inlined, the inlinee's tail calls become those of `root`.
    fn follow_tail_calls(&mut self, root: MethodHandle, links: &Links) {
        let mut queue: Vec<Inlinee> = links.tail_inlinees().collect();
        for position in 0..MAX_TAIL_INLINEES {
            let Some(&inlinee) = queue.get(position) else { break };
            let links = self.inlinee(inlinee);
            for call in &links.tail_calls {
                self.info.can_tail_call(root, call.declared, call.exact, false);
            }
            queue.extend(links.tail_inlinees());
        }
    }

    fn inlinee(&mut self, inlinee @ (method, context): Inlinee) -> Arc<Links> {
        let known = self.memory.lock().bodies.get(&inlinee).cloned();
        if let Some(links) = known.or_else(|| self.seen.bodies.get(&inlinee).cloned()) {
            return links;
        }
        let links = self.attempt(|survey| {
            let body = survey.info.get_method_info(method, context)?;
            let is_forced = survey.info.get_method_attribs(method).contains(MethodFlags::FORCE_INLINE);
            let depth_cost = if is_forced { FORCED_DEPTH_COST } else { OPTIONAL_DEPTH_COST };
            (is_forced || body.il().len() <= MAX_INLINEE_IL)
                .then(|| Links { depth_cost, ..survey.body(&body, context) })
        });
        let links = Arc::new(links.flatten().unwrap_or_default());
        self.seen.bodies.insert(inlinee, links.clone());
        links
    }

    /// Runs `look` unless `subject` has been looked at.
    fn once(&mut self, subject: Subject, look: impl FnOnce(&mut Self)) {
        let is_known = self.memory.lock().subjects.contains(&subject);
        if !is_known && self.seen.subjects.insert(subject) {
            self.attempt(look);
        }
    }

    /// Runs `look`, which ends early if a question throws.
    fn attempt<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.info.run_with_error_trap(|| look(self))
    }
}
