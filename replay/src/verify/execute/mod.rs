//! Runs one side's code on one input, and plays the runtime at each stop.
//!
//! A [`Thread`] is one run. This file has its loop and its endings. [`calls`] enters callees and collects when they
//! return, [`opaque`] stands in for the callees that are not followed, [`routines`] for the runtime's helpers, and
//! [`data`] and [`types`] for its memory.

mod calls;
mod convention;
mod data;
mod linker;
mod opaque;
mod program;
mod routines;
mod types;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use jit_ee::Address;
use rustc_hash::FxHashMap;

pub use convention::Noise;
pub use program::{Callee, Program};

use self::convention::RootCall;
use self::linker::Linker;
use self::program::{Dispatch, MadeUp};
use super::gc::{self, Collector, Moves};
use super::machine::{Machine, Registers};
use super::outcome::{Call, Doubts, Ending, Exception, Run};
use super::recording::Body;
use super::recording::shapes::Signature;
use super::sandbox::{CALLEE_RETURN, CODE, DEAD_FRAME, INIT_FLAG, Memory, RETURN_ADDRESS, STACK, Sandbox, Stop};
use super::values::inputs::{Builder, Chooser, Input};
use super::{Reason, Side};

/// How to run.
#[derive(Clone, Copy)]
pub struct Conditions {
    /// Between two stops.
    pub time: Duration,
    pub stops: usize,
    /// Whether to go on after allocating an exception, to see what its constructor's arguments throw.
    pub builds_exceptions: bool,
    pub moves: Moves,
    pub noise: Noise,
    /// What a new frame finds on the stack, if not the noise.
    pub stack_fill: Option<u8>,
    /// The same for the heap, where no object is.
    pub heap_fill: Option<u8>,
}

/// One side's sandbox and what is loaded in it, which last from one method to the next.
pub struct Bench {
    side: Side,
    machine: &'static dyn Machine,
    sandbox: Sandbox,
    linker: Linker,
    /// What the heap area is filled with between runs.
    poison: Option<u8>,
}

impl Bench {
    pub fn new(side: Side, machine: &'static dyn Machine) -> Result<Self> {
        Ok(Self { side, machine, sandbox: Sandbox::start(machine)?, linker: Linker::new(machine), poison: None })
    }

    /// Makes it ready for another method.
    pub fn clear(&mut self) -> Result<()> {
        if self.sandbox.is_dead() || self.linker.is_half_full() {
            *self = Self::new(self.side, self.machine)?;
        }
        self.linker.reset();
        self.sandbox.is_slow = false;
        Ok(())
    }

    /// Runs the method under test. The inner error says why we cannot tell how the run would end.
    pub fn run(
        &mut self,
        program: &mut Program,
        signature: &Signature,
        input: &Input,
        conditions: Conditions,
    ) -> Result<Result<Run, Reason>> {
        let Conditions { noise, .. } = conditions;
        let memory = &mut self.sandbox.memory;
        let poison = conditions.heap_fill.unwrap_or(noise.0);
        if self.poison.replace(poison) != Some(poison) {
            gc::poison_heap(poison, memory);
        }
        let collector = Collector::new(input.heap.clone(), poison, memory);
        let mut arguments = input.arguments.clone();
        arguments.iter_mut().for_each(|bytes| gc::map_words(bytes, |word| collector.current(word)));
        let context = program.root().method.generic_context;
        let Some(root) = RootCall::prepare(self.machine, signature, &arguments, context, noise, memory) else {
            collector.finish(memory);
            return Ok(Err(Reason::TooLarge));
        };
        if let Some(fill) = conditions.stack_fill {
            let start = root.registers.sp - convention::NOISY_STACK as u64;
            memory.writable(start, convention::NOISY_STACK).into_iter().for_each(|below| below.fill(fill));
        }
        let thread = Thread {
            bench: self,
            program,
            conditions,
            root,
            collector,
            chooser: input.chooser.fresh(),
            frames: Vec::new(),
            callees: Vec::new(),
            calls: Vec::new(),
            overwritten: FxHashMap::default(),
            statics: FxHashMap::default(),
            guess: None,
            doubts: Doubts::default(),
            has_made_up_table: false,
            has_guessed_types: false,
            is_doomed: false,
            exceptions: Vec::new(),
        };
        thread.run(signature)
    }
}

/// Why a run goes no further.
enum Halt {
    Ended(Ending),
    GaveUp(Reason),
    Error(anyhow::Error),
}

impl From<Reason> for Halt {
    fn from(reason: Reason) -> Self {
        Self::GaveUp(reason)
    }
}

impl From<Ending> for Halt {
    fn from(ending: Ending) -> Self {
        Self::Ended(ending)
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

type Step<T = ()> = Result<T, Halt>;

fn raise<T>(exception: &'static str) -> Step<T> {
    Err(Ending::Threw(Exception::Raised(exception)).into())
}

fn broke<T>(rule: impl Into<String>) -> Step<T> {
    Err(Ending::Broke(rule.into()).into())
}

/// One run of one side's code.
struct Thread<'r, 'm, 'c> {
    bench: &'r mut Bench,
    program: &'r mut Program<'m, 'c>,
    conditions: Conditions,
    root: RootCall,
    collector: Collector,
    chooser: Chooser,
    /// The frames that wait for a callee, outermost first.
    frames: Vec<calls::Frame>,
    /// The callees that the run is inside, with those that have left by a tail call.
    callees: Vec<Rc<Callee>>,
    /// The opaque calls so far.
    calls: Vec<Call>,
    /// What they have stored in locals, by address.
    overwritten: FxHashMap<Address, u64>,
    /// The block behind each static that has been reached, by the static's recorded address.
    statics: FxHashMap<Address, usize>,
    /// Set once the run has relied on something that we made up and a JIT may know better. From then on a difference
    /// between the sides proves nothing.
    guess: Option<Reason>,
    doubts: Doubts,
    has_made_up_table: bool,
    /// Whether it has guessed at a class or a virtual method, and so perhaps at the kind of a call's result.
    has_guessed_types: bool,
    /// Whether it has entered a method that never returns.
    is_doomed: bool,
    /// The classes of the exceptions that it has allocated.
    exceptions: Vec<String>,
}

impl Thread<'_, '_, '_> {
    fn registers(&mut self) -> &mut Registers {
        &mut self.bench.sandbox.registers
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.bench.sandbox.memory
    }

    fn argument(&self, index: usize) -> u64 {
        self.bench.sandbox.registers.general[self.bench.machine.convention().arguments[index]]
    }

    fn note_guess(&mut self, reason: Reason) {
        self.guess.get_or_insert(reason);
        self.has_guessed_types |= reason == Reason::TypeSystem;
    }

    /// Ends a run in which a frame has been overwritten. Unchecked code does that itself, when its tables are wrong.
    fn smashed<T>(&mut self, rule: impl Into<String>) -> Step<T> {
        if self.has_made_up_table {
            self.doubts.broken_rule = Some(Reason::RuntimeData);
        }
        broke(rule)
    }

    fn are_classes_initialised(&mut self) -> u64 {
        self.chooser.flag("classes are initialised").into()
    }

    /// Makes up a value, and puts the objects that it points to into the sandbox.
    fn build<T>(&mut self, build: impl FnOnce(&mut Builder) -> Option<T>) -> Step<T> {
        let types = &self.program.knowledge.types;
        let value = build(&mut Builder::during_run(types, &mut self.chooser, &mut self.collector.heap));
        self.collector.publish_new(&mut self.bench.sandbox.memory);
        Ok(value.ok_or(Reason::TooLarge)?)
    }

    /// The address of this side's code for a method.
    fn load(&mut self, body: &Body) -> Step<Address> {
        if self.program.knowledge.has_init_flags {
            let flag = self.are_classes_initialised();
            self.memory().set_word(INIT_FLAG, flag);
        }
        let Bench { side, sandbox, linker, .. } = &mut *self.bench;
        let handle = body.method.handle;
        let own_entry = self.program.address_of(MadeUp::Entry(handle, Dispatch::Direct));
        let entry = linker.entry(handle, body.code(*side), own_entry, &self.program.knowledge, &mut sandbox.memory);
        Ok(entry.ok_or(Reason::TooLarge)?)
    }

    fn run(mut self, signature: &Signature) -> Result<Result<Run, Reason>> {
        let end = match self.run_to_end(signature) {
            Ok(ending) | Err(Halt::Ended(ending)) => self.thrown(Ok(ending)),
            Err(Halt::GaveUp(reason)) => self.thrown(Err(reason)),
            Err(Halt::Error(error)) => return Err(error),
        };
        let end = match (self.synchronize(), end) {
            (Err(Halt::Ended(broken)), Ok(Ending::Returned(_) | Ending::Threw(_))) => Ok(broken),
            (_, end) => end,
        };
        let has_strayed = self.collector.finish(&mut self.bench.sandbox.memory);
        let end = end.map(|ending| if has_strayed && !ending.is_broken() { Ending::Strayed } else { ending });
        // The diff side's callees get no such excuse for going astray.
        let is_astray = matches!(end, Ok(Ending::Strayed | Ending::TimedOut)) && self.bench.side == Side::Base;
        if is_astray || end.is_err() {
            self.program.abandon(&self.callees);
        }
        let Self { calls, collector, chooser, guess, doubts, .. } = self;
        Ok(end.map(|ending| Run { ending, calls, heap: collector.heap, chooser, guess, doubts }))
    }

    fn run_to_end(&mut self, signature: &Signature) -> Step<Ending> {
        let entry = self.load(&self.program.root().clone())?;
        *self.registers() = self.root.registers.clone();
        self.start_at(entry);
        for _ in 0..self.conditions.stops {
            match self.registers().pc {
                RETURN_ADDRESS => return self.returned(signature),
                CALLEE_RETURN => self.leave_callee()?,
                pc if CODE.addresses().contains(&pc) => self.resume()?,
                pc => self.call(pc)?,
            }
        }
        self.doubts.is_out_of_stops = true;
        Ok(Ending::TimedOut)
    }

    /// Lets the code run to its next stop.
    fn resume(&mut self) -> Step {
        let Bench { machine, sandbox, .. } = &mut *self.bench;
        match sandbox.resume(self.conditions.time) {
            Stop::Fault(Some(address)) if address == sandbox.registers.pc => Ok(()),
            Stop::Fault(Some(address)) => self.emulate_access(address),
            Stop::Fault(None) => Err(Ending::Strayed.into()),
            Stop::Division => match machine.divided_by_zero(&sandbox.memory, &sandbox.registers) {
                Some(false) => raise(routines::OVERFLOW),
                _ => raise(routines::DIVIDE_BY_ZERO),
            },
            Stop::Trap => broke("ran into a breakpoint or an illegal instruction"),
            Stop::TimeUp => Err(Ending::TimedOut.into()),
            Stop::Died => Err(Reason::SandboxDied.into()),
        }
    }

    fn returned(&mut self, signature: &Signature) -> Step<Ending> {
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &*self.bench;
        let sp = registers.sp;
        let result = self.root.finish(*machine, signature.result.as_ref(), registers, memory);
        let mut result = result.or_else(|rule| self.smashed(rule))?;
        gc::map_words(&mut result, |word| self.observed(word, sp));
        self.callees.clear();
        Ok(Ending::Returned(result))
    }

    /// A word in the form in which it is compared. The stack is dead below `sp`.
    fn observed(&self, word: u64, sp: Address) -> u64 {
        match word {
            _ if (STACK.start..sp).contains(&word) => DEAD_FRAME,
            _ if STACK.addresses().contains(&word) => STACK.start,
            _ => self.collector.canonical(word),
        }
    }

    /// How a run counts that has come to `end`: once it has made an exception, it is taken to throw that.
    fn thrown(&mut self, end: Result<Ending, Reason>) -> Result<Ending, Reason> {
        let mut exceptions = std::mem::take(&mut self.exceptions);
        let exception = match end {
            Err(Reason::Handler) | Ok(Ending::Broke(_)) => return end,
            _ if !exceptions.is_empty() => {
                if let Ok(Ending::Threw(Exception::Raised(name))) = end {
                    exceptions.push(name.to_owned());
                }
                return Ok(Ending::Threw(Exception::Created(exceptions)));
            }
            Ok(Ending::Threw(exception)) => exception,
            Err(_) if self.is_doomed => Exception::Unknown,
            _ => return end,
        };
        if self.has_handler() { Err(Reason::Handler) } else { Ok(Ending::Threw(exception)) }
    }

    /// Whether any frame might be inside a try region. The stack is searched too, for the caller of a funclet.
    fn has_handler(&self) -> bool {
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, linker, .. } = &*self.bench;
        let depth = self.root.stack_arguments.start.saturating_sub(registers.sp);
        let stack = memory.read(registers.sp, depth as usize).unwrap_or_default();
        let saved = stack.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let link = machine.convention().link.map(|register| registers.general[register]);
        let waiting = self.frames.iter().map(|frame| frame.registers.pc);
        linker.has_protected_code()
            && saved.chain(link).chain(waiting).chain([registers.pc]).any(|address| linker.is_protected(address))
    }
}
