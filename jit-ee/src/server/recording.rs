//! Noting what the runtime answers while one method is compiled, rehearsed and surveyed.

use std::cell::{Cell, OnceCell, RefCell};

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use super::codec::Value;
use super::key::Key;
use super::{
    ANSWERED, DictionarySlots, Load, Nearby, Outcome, Policy, Purpose, Reach, Server, Source, THREW, crash, thunks,
};
use crate::unwind::{self, Exception};
use crate::{
    CompiledCode, Compiler, InstructionSets, JitInfo, JitResult, MethodInfo, MethodRuntimeFlags, Question, Role,
};

/// Room for the questions of a typical method.
const USUAL_ENTRIES: usize = 400;

/// A question and an answer to it.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    /// [`Key::hash`].
    pub key_hash: u64,
    pub answer: &'a [u8],
    /// How often the question had been asked before it got this answer. The runtime's answers can change, for one
    /// thing because each interface call gets a cell of its own.
    pub asked_before: u32,
    /// Whether the answer is true for other compiles too.
    pub is_shareable: bool,
    /// Whether only the survey asked.
    pub is_surveyed: bool,
}

/// The answers to one question, as indices of entries.
struct History {
    first: usize,
    /// The one that the next asker gets, unless it is time for the next.
    current: usize,
    asked: u32,
    /// The run that `current` and `asked` belong to.
    run: u32,
}

#[derive(Default)]
struct Transcript<'a> {
    /// Each with the index of the next answer to its question.
    entries: Vec<(Entry<'a>, Option<usize>)>,
    /// By [`Key::hash`].
    histories: FxHashMap<u64, History>,
    scratch: Vec<u8>,
}

/// What takes the accidents of the process out of the real compile's answers.
#[derive(Default)]
struct Comparable {
    slots: DictionarySlots,
    /// With the number of entries that it has seen.
    nearby: RefCell<(Nearby, usize)>,
}

/// The record of one call of `compileMethod`.
pub struct Recording<'a> {
    pub(super) runtime: JitInfo<'a>,
    method: MethodInfo<'a>,
    arena: &'a Bump,
    policy: &'a dyn Policy,
    transcript: RefCell<Transcript<'a>>,
    /// Counts the compiles and surveys, each of which gets a question's answers from the first one on.
    run: Cell<u32>,
    /// Whether the JIT of the current rehearsal has crashed.
    has_crashed: Cell<bool>,
    comparable: OnceCell<Comparable>,
}

/// A rehearsed JIT crashed, and is in no state to compile again.
pub struct Crashed;

/// How the real compile went.
pub struct Recorded {
    /// What to give the runtime: the JIT's result, or the exception that left it.
    pub returned: Result<Result<CompiledCode, JitResult>, Exception>,
    pub outcome: Outcome,
    /// What the JIT said of the method, such as that it chose another tier.
    pub method_flags: MethodRuntimeFlags,
}

impl<'a> Recording<'a> {
    pub fn new(runtime: JitInfo<'a>, method: &MethodInfo<'a>, arena: &'a Bump, policy: &'a dyn Policy) -> Self {
        let mut transcript = Transcript::default();
        transcript.entries.reserve(USUAL_ENTRIES);
        transcript.histories.reserve(USUAL_ENTRIES);
        Self {
            runtime,
            method: *method,
            arena,
            policy,
            transcript: transcript.into(),
            run: Cell::new(0),
            has_crashed: Cell::new(false),
            comparable: OnceCell::new(),
        }
    }

    /// The real compile, which must come first.
    pub fn compile(&'a self, compiler: Compiler) -> Recorded {
        self.compile_on(self.server(Purpose::Compile), compiler)
    }

    /// The same, and the outcome says which IL the code comes from.
    pub fn compile_with_sources(&'a self, compiler: Compiler) -> Recorded {
        let mut server = self.server(Purpose::Compile);
        server.output.get_mut().sources = Some(Default::default());
        self.compile_on(server, compiler)
    }

    /// The same, and the code is what any other process would give: it depends neither on what is [`Nearby`] nor on
    /// [`DictionarySlots`]. The recording has the runtime's own answers all the same.
    ///
    /// # Safety
    /// The code must never run, since it may read the wrong slots.
    pub unsafe fn compile_for_comparison(&'a self, compiler: Compiler) -> Recorded {
        self.comparable.get_or_init(Comparable::default);
        self.compile_with_sources(compiler)
    }

    /// What the JIT gets in place of the answer that the runtime has just given, if it compiles for a comparison.
    #[inline]
    pub(super) fn comparable_answer(&self, question: Question, key: &Key) -> Option<&[u8]> {
        use Question::{embedGenericHandle, getCallInfo, getRelocTypeHint, getThreadLocalFieldInfo};
        let is_accident =
            matches!(question, embedGenericHandle | getCallInfo | getRelocTypeHint | getThreadLocalFieldInfo);
        let Comparable { slots, nearby } = self.comparable.get().filter(|_| is_accident)?;
        let Transcript { entries, histories, .. } = &*self.transcript.borrow();
        let answer = entries[histories.get(&key.hash())?.current].0.answer;
        let Some(Reach(address)) = Reach::find(key.bytes()) else { return slots.renumber(key.bytes(), answer) };
        let (nearby, seen) = &mut *nearby.borrow_mut();
        let unseen = &entries[std::mem::replace(seen, entries.len())..];
        unseen.iter().for_each(|(entry, _)| nearby.note(entry.key, entry.answer));
        (!nearby.contains(address)).then_some(Reach::TOO_FAR)
    }

    fn compile_on(&'a self, server: Server<'a>, compiler: Compiler) -> Recorded {
        let returned = unwind::catch_foreign(|| compiler.compile(server.client(), &self.method));
        let outcome = server.outcome(returned.as_ref().ok().copied());
        Recorded { returned, outcome, method_flags: server.output.borrow().root_flags }
    }

    /// Lets another JIT ask its questions. Nothing that it hands over reaches the runtime. `instruction_sets` changes
    /// those that it is told of, as [`Replay::instruction_sets`](super::Replay) does.
    pub fn rehearse(
        &'a self,
        compiler: Compiler,
        instruction_sets: &'a dyn Fn(InstructionSets) -> InstructionSets,
    ) -> Result<(), Crashed> {
        let mut server = self.server(Purpose::Rehearsal);
        server.instruction_sets = Some(instruction_sets);
        server.trap(|| compiler.compile(server.client(), &self.method));
        if self.has_crashed.take() { Err(Crashed) } else { Ok(()) }
    }

    /// Lets `look` ask questions for the pool, which must come last. It ends with `None` if one of them throws.
    pub fn survey<T>(&'a self, look: impl for<'s> FnOnce(JitInfo<'s>, &MethodInfo<'s>) -> T) -> Option<T> {
        let mut server = self.server(Purpose::Survey);
        server.traps_misses = true;
        server.trap(|| look(server.client(), &self.method))
    }

    /// Whether the latest compile or rehearsal asked `question` about anything.
    pub fn just_asked(&self, question: Question) -> bool {
        let Transcript { entries, histories, .. } = &*self.transcript.borrow();
        let is_question = |history: &History| entries[history.first].0.key[0] == question as u8;
        histories.values().any(|history| history.run == self.run.get() && is_question(history))
    }

    /// The method to compile, as bytes.
    pub fn request(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.method.encode(&mut bytes);
        bytes
    }

    /// The answers so far, in the order in which they were given.
    pub fn entries(&self) -> Vec<Entry<'a>> {
        self.transcript.borrow().entries.iter().map(|(entry, _)| *entry).collect()
    }

    fn server(&'a self, purpose: Purpose) -> Server<'a> {
        self.run.update(|run| run + 1);
        let mut server = Server::new(Source::Runtime(self, purpose), self.method.method, self.arena);
        server.vtable = &thunks::RECORDING_VTABLE;
        server
    }

    /// Whether a rehearsal or the survey may put a new question to the runtime.
    pub(super) fn may_ask(&self, question: Question, key: &Key) -> bool {
        let _scope = crash::Scope::uncontained();
        question.role() != Role::Mutating
            && Load::of(question, key.bytes()).is_none_or(|load| !self.policy.forbids(load))
    }

    /// The answer that a replay would give at this point.
    pub(super) fn find(&self, key: &Key) -> Option<&'a [u8]> {
        let Transcript { entries, histories, .. } = &mut *self.transcript.borrow_mut();
        let history = histories.get_mut(&key.hash())?;
        if history.run != self.run.get() {
            (history.current, history.asked, history.run) = (history.first, 0, self.run.get());
        }
        if let Some(next) = entries[history.current].1.filter(|next| entries[*next].0.asked_before == history.asked) {
            history.current = next;
        }
        history.asked += 1;
        Some(entries[history.current].0.answer)
    }

    /// Asks the runtime, and notes its answer or that it threw.
    pub(super) fn ask<T: Value<'a>>(
        &self,
        key: &Key,
        purpose: Purpose,
        ask: impl FnOnce(JitInfo<'a>) -> T,
        is_shareable: impl FnOnce(&T) -> bool,
    ) -> T {
        struct IfThrown<'r, 'a>(&'r Recording<'a>, &'r Key<'r>, Purpose);

        impl Drop for IfThrown<'_, '_> {
            fn drop(&mut self) {
                self.0.note(self.1, self.2, true, &|answer| answer.push(THREW));
            }
        }

        let _scope = crash::Scope::uncontained();
        let if_thrown = IfThrown(self, key, purpose);
        let value = ask(self.runtime);
        std::mem::forget(if_thrown);
        self.note(key, purpose, is_shareable(&value), &|answer| {
            answer.push(ANSWERED);
            value.encode(answer);
        });
        value
    }

    fn note(&self, key: &Key, purpose: Purpose, is_shareable: bool, encode: &dyn Fn(&mut Vec<u8>)) {
        let Transcript { entries, histories, scratch } = &mut *self.transcript.borrow_mut();
        scratch.clear();
        encode(scratch);
        let index = entries.len();
        let (key_bytes, asked_before) = match histories.get_mut(&key.hash()) {
            Some(history) => {
                history.asked += 1;
                let (latest, next) = &mut entries[history.current];
                if latest.answer == scratch {
                    return;
                }
                (*next, history.current) = (Some(index), index);
                (latest.key, history.asked - 1)
            }
            None => {
                histories.insert(key.hash(), History { first: index, current: index, asked: 1, run: self.run.get() });
                (&*self.arena.alloc_slice_copy(key.bytes()), 0)
            }
        };
        let entry = Entry {
            key: key_bytes,
            key_hash: key.hash(),
            answer: self.arena.alloc_slice_copy(scratch),
            asked_before,
            is_shareable: is_shareable && key.is_shareable,
            is_surveyed: purpose == Purpose::Survey,
        };
        entries.push((entry, None));
    }
}

impl Server<'_> {
    /// Runs code of a rehearsed JIT. If it crashes, the compile ends as it does upon a miss.
    pub(super) fn abandon_on_crash<T>(&self, body: impl FnOnce() -> T) -> T {
        // SAFETY: the JIT is not used again, and each way into the runtime leaves this scope.
        unsafe { crash::contain(body) }.unwrap_or_else(|| {
            if let Source::Runtime(recording, _) = self.source {
                recording.has_crashed.set(true);
            }
            self.miss(Question::runWithErrorTrap, &())
        })
    }

    /// Whether this is a recording, and `rule` holds for its policy.
    pub(super) fn policy_says(&self, rule: impl FnOnce(&dyn Policy) -> bool) -> bool {
        matches!(self.source, Source::Runtime(recording, _) if rule(recording.policy))
    }
}
