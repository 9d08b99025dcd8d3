//! Compiling a method from recorded answers, with no runtime present.

use bumpalo::Bump;

use super::codec::Decoder;
use super::{Argument, Key, Outcome, Server, Source, SteadyAnswers};
use crate::{Compiler, InstructionSets, JitInfo, MethodInfo, unwind};

/// Recorded answers.
pub trait Answers {
    /// Answers that spare a call of [`find`](Self::find).
    fn steady(&self) -> Option<&SteadyAnswers<'_>>;

    /// The next answer to the question. If it is shareable, an answer that another compile got will do.
    fn find(&self, key: &Key) -> Option<&[u8]>;
}

/// Lets a meter count only the JIT's own work. `resume` is called just before the JIT runs and after each answer;
/// `pause` before each answer and once the JIT is done.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub pause: fn(),
    pub resume: fn(),
}

/// How to replay. It keeps its memory from one method to the next.
pub struct Replay {
    pub hooks: Option<Hooks>,
    /// Changes the instruction sets that the JIT is told of.
    pub instruction_sets: Option<Box<dyn Fn(InstructionSets) -> InstructionSets>>,
    /// Whether to note which IL the code comes from.
    pub keeps_sources: bool,
    /// The inputs of the question at which the latest compile missed, if it did.
    pub missed_arguments: Vec<Argument>,
    arena: Bump,
}

/// Enough that the arena never moves. A JIT's instruction count depends a little on the addresses that it is given.
const ARENA_SIZE: usize = 16 << 20;

impl Default for Replay {
    fn default() -> Self {
        Self {
            hooks: None,
            instruction_sets: None,
            keeps_sources: false,
            missed_arguments: Vec::new(),
            arena: Bump::with_capacity(ARENA_SIZE),
        }
    }
}

impl Replay {
    /// Has `compiler` compile the method of `request`, which comes from [`Recording::request`](super::Recording).
    pub fn compile(&mut self, compiler: Compiler, request: &[u8], answers: &dyn Answers) -> Outcome {
        self.arena.reset();
        let method: MethodInfo = Decoder::new(request, &self.arena).read();
        let mut server = Server::new(Source::Replay(answers), method.method, &self.arena);
        (server.hooks, server.instruction_sets) = (self.hooks, self.instruction_sets.as_deref());
        server.output.get_mut().sources = self.keeps_sources.then(Default::default);
        self.hooks.inspect(|hooks| (hooks.resume)());
        let returned = unwind::catch_foreign(|| compiler.compile(server.client(), &method)).ok();
        self.hooks.inspect(|hooks| (hooks.pause)());
        self.missed_arguments = server.missed_arguments.take();
        server.outcome(returned)
    }

    /// Lets `look` ask the recording anything. A question with no answer throws, which ends `look` with `None` unless
    /// its own [`JitInfo::run_with_error_trap`] stops that.
    pub fn inspect<T>(
        request: &[u8],
        answers: &dyn Answers,
        look: impl for<'a> FnOnce(JitInfo<'a>, &MethodInfo<'a>) -> T,
    ) -> Option<T> {
        let arena = Bump::new();
        let method: MethodInfo = Decoder::new(request, &arena).read();
        let mut server = Server::new(Source::Replay(answers), method.method, &arena);
        server.traps_misses = true;
        server.trap(|| look(server.client(), &method))
    }
}
