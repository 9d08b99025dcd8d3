//! The other side of `ICorJitInfo`: an object that answers a JIT from a recording, from the runtime, or from both.
//!
//! Each question becomes a *key* and each answer a few bytes. One set of functions serves [`Replay`] and
//! [`Recording`] alike, so that the two cannot drift apart.

mod arguments;
mod codec;
mod crash;
mod dictionary;
mod effects;
mod facts;
mod key;
mod nearby;
mod outcome;
mod own;
mod policy;
mod recording;
mod replay;
mod sources;
mod special;
mod steady;
mod symbols;
mod tap;
mod thread_slots;
mod thunks;

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

pub use arguments::Argument;
use bumpalo::Bump;
pub use crash::contain_crashes;
pub use dictionary::DictionarySlots;
pub use facts::{Fact, RecordedCall};
pub use key::Key;
pub use nearby::Nearby;
pub use outcome::{Code, InlineDecision, Outcome, Relocation, Section, Status, Target, Unwind, reported};
pub use policy::{Load, Policy};
pub use recording::{Crashed, Entry, Recorded, Recording};
pub use replay::{Answers, Hooks, Replay};
pub use sources::{IlPlace, InlinedCall, Sources};
pub use steady::{Place, SteadyAnswers};
pub use symbols::{ClassInit, InstanceField, Reach, Symbol, called_intrinsic, inlinee_body, thread_static_slot};
pub use tap::listen;
pub use thread_slots::comparable_thread_slot;

use self::codec::{Decoder, Value};
use self::effects::Output;
use self::key::{Input, KeyBuffer};
use crate::vtable::{This, Vtable};
use crate::{InstructionSets, JitInfo, MethodHandle, Question, unwind};

/// The first byte of an answer.
const ANSWERED: u8 = 0;
const THREW: u8 = 1;

/// Where a server's answers come from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Replay(&'a dyn Answers),
    Runtime(&'a Recording<'a>, Purpose),
}

/// Why the runtime is being asked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The real compile, of which everything reaches the runtime.
    Compile,
    /// A compile whose code is discarded. It sees what its replay will see.
    Rehearsal,
    /// Questions for the pool.
    Survey,
}

#[repr(C)]
struct Server<'a> {
    vtable: &'static Vtable,
    source: Source<'a>,
    /// Looked in before the source is asked.
    steady: Option<&'a SteadyAnswers<'a>>,
    root: MethodHandle,
    /// Holds what the JIT may point to until the compile ends.
    arena: &'a Bump,
    hooks: Option<Hooks>,
    instruction_sets: Option<&'a dyn Fn(InstructionSets) -> InstructionSets>,
    /// Whether an error trap stops a miss, as it does an exception. It must not for a JIT, which would carry on.
    traps_misses: bool,
    missed: Cell<Option<Question>>,
    missed_arguments: RefCell<Vec<Argument>>,
    output: RefCell<Output>,
}

impl<'a> Server<'a> {
    fn new(source: Source<'a>, root: MethodHandle, arena: &'a Bump) -> Self {
        let (hooks, instruction_sets, traps_misses, missed, output) = Default::default();
        let steady = if let Source::Replay(answers) = source { answers.steady() } else { None };
        Self {
            vtable: &thunks::VTABLE,
            source,
            steady,
            root,
            arena,
            hooks,
            instruction_sets,
            traps_misses,
            missed,
            missed_arguments: RefCell::default(),
            output,
        }
    }

    fn client(&self) -> JitInfo<'_> {
        // SAFETY: a server starts with its vtable, and all that it hands out outlives it.
        unsafe { JitInfo::new(NonNull::from(self).cast()) }
    }

    /// For a slot that does nothing in a replay. Pausing the meter would cost the JIT more than the call does.
    ///
    /// # Safety
    /// `this` must be a live server.
    #[inline]
    unsafe fn runtime_of(this: This) -> Option<JitInfo<'a>> {
        // SAFETY: the caller vouches for it.
        unsafe { this.cast::<Self>().as_ref() }.live()
    }

    /// The start of every other slot: the server, with the meter paused until the result is dropped.
    ///
    /// # Safety
    /// `this` must be a live server.
    #[inline]
    unsafe fn enter(this: This) -> Entered<'a> {
        // SAFETY: the caller vouches for it.
        let server: &Self = unsafe { this.cast().as_ref() };
        if let Some(hooks) = server.hooks {
            (hooks.pause)();
        }
        Entered(server)
    }

    /// The runtime, if this is the real compile.
    #[inline]
    fn live(&self) -> Option<JitInfo<'a>> {
        match self.source {
            Source::Runtime(recording, Purpose::Compile) => Some(recording.runtime),
            _ => None,
        }
    }

    /// The answer to `question` about `inputs`. `ask` gets it from the runtime, where there is one to be asked.
    #[inline(always)]
    fn answer<T: Value<'a>>(&self, question: Question, inputs: impl Input, ask: impl FnOnce(JitInfo<'a>) -> T) -> T {
        self.answer_shared_if(question, inputs, ask, |_| true)
    }

    /// The same, for a question of which only some answers may be shared.
    #[inline(always)]
    fn answer_shared_if<T: Value<'a>>(
        &self,
        question: Question,
        inputs: impl Input,
        ask: impl FnOnce(JitInfo<'a>) -> T,
        is_shareable: impl FnOnce(&T) -> bool,
    ) -> T {
        match self.steady.and_then(|steady| steady.get(Key::hash_for(question, self.root, &inputs))) {
            Some(answer) => self.repeat(answer),
            None => self.answer_from_source(question, inputs, ask, is_shareable),
        }
    }

    /// Kept out of the slots, whose code competes with the JIT's for the processor's caches.
    #[inline(never)]
    fn answer_from_source<T: Value<'a>>(
        &self,
        question: Question,
        inputs: impl Input,
        ask: impl FnOnce(JitInfo<'a>) -> T,
        is_shareable: impl FnOnce(&T) -> bool,
    ) -> T {
        let mut buffer = KeyBuffer::default();
        let key = Key::new(question, self.root, &inputs, &mut buffer, self.arena);
        let known = match self.source {
            Source::Replay(answers) => answers.find(&key),
            Source::Runtime(recording, Purpose::Compile) => {
                let given = recording.ask(&key, Purpose::Compile, ask, is_shareable);
                return recording.comparable_answer(question, &key).map_or(given, |answer| self.repeat(answer));
            }
            Source::Runtime(recording, purpose) => match recording.find(&key) {
                None if recording.may_ask(question, &key) => return recording.ask(&key, purpose, ask, is_shareable),
                known => known,
            },
        };
        self.repeat(known.unwrap_or_else(|| self.miss(question, &inputs)))
    }

    /// Whether the recording has an answer, without asking the runtime.
    fn has_answer(&self, question: Question, inputs: impl Input) -> bool {
        let mut buffer = KeyBuffer::default();
        let key = Key::new(question, self.root, &inputs, &mut buffer, self.arena);
        self.steady.is_some_and(|steady| steady.get(key.hash()).is_some())
            || match self.source {
                Source::Replay(answers) => answers.find(&key).is_some(),
                Source::Runtime(recording, _) => recording.find(&key).is_some(),
            }
    }

    /// Gives a recorded answer again, or throws again.
    #[inline(always)]
    fn repeat<T: Value<'a>>(&self, recorded: &'a [u8]) -> T {
        match recorded {
            [ANSWERED, answer @ ..] => Decoder::new(answer, self.arena).read(),
            _ => unwind::throw(),
        }
    }

    #[cold]
    fn miss(&self, question: Question, inputs: &dyn Input) -> ! {
        if self.missed.get().is_none() {
            self.missed.set(Some(question));
            inputs.describe(&mut self.missed_arguments.borrow_mut());
        }
        unwind::throw()
    }
}

/// A server while it answers.
struct Entered<'a>(&'a Server<'a>);

impl<'a> std::ops::Deref for Entered<'a> {
    type Target = Server<'a>;

    fn deref(&self) -> &Server<'a> {
        self.0
    }
}

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(hooks) = self.0.hooks {
            (hooks.resume)();
        }
    }
}

/// Writes an output that the JIT may have declined by passing null.
///
/// # Safety
/// `output` must be null or writable.
#[inline]
unsafe fn put<T>(output: *mut T, value: T) {
    if !output.is_null() {
        // SAFETY: the caller vouches for it.
        unsafe { output.write(value) }
    }
}
