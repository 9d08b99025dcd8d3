//! Runs one side's code on one input, and plays the runtime at each stop.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use jit_ee::server::Symbol;
use jit_ee::{Address, ClassHandle, MethodHandle};
use rustc_hash::FxHashMap;

use super::Reason;
use super::call::{Call, Noise};
use super::heap::{Content, Heap};
use super::inputs::Input;
use super::linker::Linker;
use super::machine::Machine;
use super::methods::{Callee, Compiled, Method, Methods};
use super::outcome::{Ending, Exception, Run};
use super::routines::{self, Frame, Then};
use super::sandbox::{ALLOCATIONS, INPUTS, RETURN_ADDRESS, RUNTIME_DATA, STACK, Sandbox, Stop};
use super::shapes::{Class, POINTER_SIZE, Signature, Types};

/// The runtime turns a fault below this address into a `NullReferenceException`.
const NULL_PAGE: Address = 0x1000;
/// Where Linux puts a process's executable, heaps and libraries.
const RECORDED_ADDRESSES: Range<Address> = 0x5000_0000_0000..0x8000_0000_0000;
/// How far from an address we still take a fault to be about it.
const NEARBY: u64 = 1 << 20;
/// A method that needs more callees than this is hardly self-contained.
const MOST_CALLEES: usize = 40;

/// What one run may take.
#[derive(Clone, Copy)]
pub struct Budget {
    /// Between two stops.
    pub time: Duration,
    pub stops: usize,
    /// Whether to go on after allocating an exception, to see what its constructor's arguments throw.
    pub builds_exceptions: bool,
}

/// One side's sandbox and what is loaded in it, which last from one method to the next.
pub struct Bench {
    machine: &'static dyn Machine,
    sandbox: Sandbox,
    linker: Linker,
}

impl Bench {
    pub fn new(machine: &'static dyn Machine) -> Result<Self> {
        Ok(Self { machine, sandbox: Sandbox::start(machine)?, linker: Linker::new(machine) })
    }

    fn clear(&mut self) -> Result<()> {
        if self.sandbox.is_dead() || self.linker.is_half_full() {
            *self = Self::new(self.machine)?;
        }
        self.linker.reset();
        Ok(())
    }
}

/// How a run ended, or why we cannot tell how it would.
type End = Result<Ending, Reason>;

/// Both sides' code for one method, loaded, with the callees that they have reached so far.
pub struct Executor<'a, 'm> {
    benches: &'a mut [Bench; 2],
    methods: &'a mut Methods<'m>,
    signature: &'a Signature,
    /// The contexts of the method and its callees.
    known: Vec<u32>,
    /// What each recorded address stands for, and the method whose context says so.
    symbols: FxHashMap<Address, (Symbol, Rc<Method>)>,
    pub types: Types,
    entries: [Address; 2],
    callees: FxHashMap<Address, Rc<Callee>>,
    /// For each side, the code that stands for each recorded entry point.
    loaded: [FxHashMap<Address, Address>; 2],
    /// The state of the current run.
    side: usize,
    noise: Noise,
    allocations: Heap,
    is_doomed: bool,
    builds_exceptions: bool,
    /// The classes of the exceptions that it has allocated.
    exceptions: Vec<String>,
}

impl<'a, 'm> Executor<'a, 'm> {
    pub fn new(
        benches: &'a mut [Bench; 2],
        methods: &'a mut Methods<'m>,
        method: &Rc<Method>,
        signature: &'a Signature,
        code: [&Compiled; 2],
    ) -> Result<Option<Self>> {
        benches.iter_mut().try_for_each(Bench::clear)?;
        let mut executor = Self {
            benches,
            methods,
            signature,
            known: Vec::new(),
            symbols: FxHashMap::default(),
            types: Types::default(),
            entries: [0; 2],
            callees: FxHashMap::default(),
            loaded: Default::default(),
            side: 0,
            noise: Noise::USUAL,
            allocations: Heap::new(ALLOCATIONS),
            is_doomed: false,
            builds_exceptions: false,
            exceptions: Vec::new(),
        };
        for (side, code) in code.into_iter().enumerate() {
            executor.side = side;
            let Some(entry) = executor.load(method, code) else { return Ok(None) };
            executor.entries[side] = entry;
        }
        Ok(Some(executor))
    }

    fn load(&mut self, method: &Rc<Method>, compiled: &Compiled) -> Option<Address> {
        let is_new = !self.known.contains(&method.index);
        if is_new {
            self.known.push(method.index);
            self.types.absorb(&method.types);
        }
        for &(address, symbol) in method.symbols.iter().filter(|_| is_new).chain(&compiled.symbols) {
            self.symbols.entry(address).or_insert_with(|| (symbol, method.clone()));
        }
        let Bench { sandbox, linker, .. } = &mut self.benches[self.side];
        linker.load(&compiled.code, &mut sandbox.memory).filter(|_| self.known.len() <= MOST_CALLEES)
    }

    pub fn run(&mut self, side: usize, input: &Input, noise: Noise, budget: Budget) -> Result<Result<Run, Reason>> {
        (self.side, self.noise, self.allocations, self.is_doomed) = (side, noise, Heap::new(ALLOCATIONS), false);
        self.builds_exceptions = budget.builds_exceptions;
        let Bench { machine, sandbox, linker } = &mut self.benches[self.side];
        sandbox.memory.area(INPUTS).copy_from_slice(&input.memory);
        sandbox.memory.area(ALLOCATIONS).fill(0);
        linker.bind(&self.loaded[side], &mut sandbox.memory);
        let Some(call) = Call::prepare(*machine, self.signature, &input.arguments, noise, &mut sandbox.memory) else {
            return Ok(Err(Reason::TooLarge));
        };
        sandbox.registers.clone_from(&call.registers);
        sandbox.registers.pc = self.entries[side];

        let end = self.run_to_end(&call, budget)?;
        let end = self.thrown(end);
        let memory = &mut self.benches[self.side].sandbox.memory;
        let allocations = self.allocations.clone();
        let allocated_memory = memory.area(ALLOCATIONS)[..allocations.used()].to_vec();
        let (inputs, used) = (memory.area(INPUTS), input.heap.used());
        let ending = end.map(|ending| if input.heap.is_overrun(inputs) { Ending::Strayed } else { ending });
        Ok(ending.map(|ending| Run { ending, input_memory: inputs[..used].to_vec(), allocations, allocated_memory }))
    }

    /// An operation with no single right result that the method, or a callee reached so far, uses.
    pub fn unspecified_operation(&mut self) -> Result<Option<String>> {
        self.known.iter().find_map(|&index| self.methods.unspecified_operation(index).transpose()).transpose()
    }

    /// How a run counts that has come to `end`: once it has made an exception, it is taken to throw that.
    fn thrown(&mut self, end: End) -> End {
        let mut exceptions = std::mem::take(&mut self.exceptions);
        let exception = match end {
            Err(Reason::Handler) => return end,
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

    fn run_to_end(&mut self, call: &Call, budget: Budget) -> Result<End> {
        for _ in 0..budget.stops {
            let stop = self.benches[self.side].sandbox.resume(budget.time);
            let Sandbox { registers, memory, .. } = &self.benches[self.side].sandbox;
            let step = match stop {
                Stop::Fault(Some(RETURN_ADDRESS)) => ControlFlow::Break(Ok(call
                    .finish(registers, memory)
                    .map_or_else(|rule| Ending::Broke(rule.to_owned()), Ending::Returned))),
                Stop::Fault(Some(address)) if address == registers.pc => self.call(address)?,
                Stop::Fault(Some(address)) => self.fault(address),
                Stop::Fault(None) => ControlFlow::Break(Ok(Ending::Strayed)),
                Stop::Division => match self.benches[self.side].machine.divided_by_zero(memory, registers) {
                    Some(false) => raise(routines::OVERFLOW),
                    _ => raise(routines::DIVIDE_BY_ZERO),
                },
                Stop::Trap => {
                    ControlFlow::Break(Ok(Ending::Broke("ran into a breakpoint or an illegal instruction".to_owned())))
                }
                Stop::TimeUp => break,
                Stop::Died => give_up(Reason::SandboxDied),
            };
            if let ControlFlow::Break(end) = step {
                return Ok(end);
            }
        }
        Ok(Ok(Ending::TimedOut))
    }

    /// Whether any frame might be inside a try region. Stale return addresses only make this more cautious.
    fn has_handler(&self) -> bool {
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, linker } = &self.benches[self.side];
        let stack =
            memory.read(registers.sp, STACK.addresses().end.saturating_sub(registers.sp) as usize).unwrap_or_default();
        let link = machine.convention().link.map(|register| registers.general[register]);
        let saved = stack.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        linker.has_protected_code()
            && saved.chain(link).chain([registers.pc]).any(|address| linker.is_protected(address))
    }

    fn fault(&mut self, address: Address) -> ControlFlow<End> {
        match self.symbols.get(&address).cloned() {
            _ if address < NULL_PAGE => raise(routines::NULL_REFERENCE),
            // A pointer just below null: whether an access wraps around depends on the offsets that a compiler folds.
            _ if address.wrapping_neg() < NULL_PAGE => give_up(Reason::Unsafe),
            Some((Symbol::Entry(_) | Symbol::Helper(_), _)) => self.redirect_to_cell(address),
            Some((Symbol::DispatchCell(_), _)) => give_up(Reason::TypeSystem),
            _ if self.is_in_method_table(address) => give_up(Reason::TypeSystem),
            _ if RECORDED_ADDRESSES.contains(&address) || address.abs_diff(RUNTIME_DATA) < NEARBY => {
                give_up(Reason::RuntimeData)
            }
            _ if (STACK.start - NEARBY..STACK.start).contains(&address) => give_up(Reason::TooLarge),
            _ => ControlFlow::Break(Ok(Ending::Strayed)),
        }
    }

    fn is_in_method_table(&self, address: Address) -> bool {
        const METHOD_TABLE_SIZE: u64 = 0x100;
        self.types.classes.keys().any(|class| address.wrapping_sub(class.0) < METHOD_TABLE_SIZE)
    }

    /// The code has a cell's recorded address in a register, and is loading a method's entry point from it.
    fn redirect_to_cell(&mut self, address: Address) -> ControlFlow<End> {
        let Bench { sandbox, linker, .. } = &mut self.benches[self.side];
        let (Some(cell), true) =
            (linker.cell(address, false, &mut sandbox.memory), sandbox.registers.general.contains(&address))
        else {
            return give_up(Reason::RuntimeData);
        };
        sandbox
            .registers
            .general
            .iter_mut()
            .filter(|register| **register == address)
            .for_each(|register| *register = cell);
        ControlFlow::Continue(())
    }

    /// Control has reached an address at which nothing is mapped.
    fn call(&mut self, address: Address) -> Result<ControlFlow<End>> {
        let routine = match self.symbols.get(&address).cloned() {
            Some((Symbol::Helper(helper), _)) => routines::for_helper(helper),
            Some((Symbol::Entry(handle), caller)) => {
                let callee = self.callee(address, &caller, handle)?;
                let Some(routine) = routines::for_method(&callee.name) else { return self.enter(address, &callee) };
                Some(routine)
            }
            // A delegate or a function pointer from the input.
            _ => return Ok(give_up(Reason::IndirectCall)),
        };
        let Some(routine) = routine else { return Ok(give_up(Reason::Routine)) };
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &mut self.benches[self.side];
        let then = routine(&mut Frame { convention: machine.convention(), registers, memory });
        self.after_routine(then)
    }

    fn callee(&mut self, address: Address, caller: &Method, handle: MethodHandle) -> Result<Rc<Callee>> {
        if !self.callees.contains_key(&address) {
            self.callees.insert(address, Rc::new(self.methods.callee(caller, handle)?));
        }
        Ok(self.callees[&address].clone())
    }

    fn enter(&mut self, address: Address, callee: &Callee) -> Result<ControlFlow<End>> {
        self.is_doomed |= callee.never_returns;
        if !self.loaded[self.side].contains_key(&address) {
            let Some(method) =
                callee.method.as_ref().filter(|method| !matches!(method.signature, Err(Reason::SpecialEntry)))
            else {
                return Ok(give_up(Reason::CalleeAbsent));
            };
            let Some(code) = self.methods.code(self.side, method)? else {
                return Ok(give_up(Reason::CalleeNotCompiled));
            };
            let Some(entry) = self.load(method, &code) else { return Ok(give_up(Reason::TooLarge)) };
            let Bench { sandbox, linker, .. } = &mut self.benches[self.side];
            // A call of a method that never returns must stop here each time, to doom the run.
            if !callee.never_returns {
                linker.allow_binding(address);
            }
            self.loaded[self.side].insert(address, entry);
            linker.bind(&self.loaded[self.side], &mut sandbox.memory);
        }
        self.benches[self.side].sandbox.registers.pc = self.loaded[self.side][&address];
        Ok(ControlFlow::Continue(()))
    }

    fn after_routine(&mut self, then: Then) -> Result<ControlFlow<End>> {
        let then = match then {
            Then::Allocate(class, length) => match self.allocate(class, length)? {
                ControlFlow::Continue(address) => Then::ReturnInteger(address),
                ControlFlow::Break(end) => return Ok(ControlFlow::Break(end)),
            },
            then => then,
        };
        let Bench { machine, sandbox: Sandbox { registers, memory, .. }, .. } = &mut self.benches[self.side];
        let convention = machine.convention();
        if !matches!(then, Then::ReturnQuietly) {
            convention
                .arguments
                .iter()
                .for_each(|&register| registers.general[register] = self.noise.register(register));
        }
        match then {
            Then::Return | Then::ReturnQuietly => {}
            Then::ReturnInteger(value) => registers.general[convention.results[0]] = value,
            Then::ReturnFloat(bits) => registers.vectors[0] = bits.into(),
            Then::Throw(exception) => return Ok(raise(exception)),
            Then::Fault(address) => return Ok(self.fault(address)),
            Then::Allocate(..) | Then::GiveUp => return Ok(give_up(Reason::Routine)),
        }
        registers.pc = match convention.link {
            Some(register) => registers.general[register],
            None => {
                let return_address = memory.word(registers.sp).unwrap_or_default();
                registers.sp = registers.sp.wrapping_add(POINTER_SIZE as u64);
                return_address
            }
        };
        Ok(ControlFlow::Continue(()))
    }

    fn allocate(&mut self, class: ClassHandle, length: Option<i64>) -> Result<ControlFlow<End, Address>> {
        if !self.types.classes.contains_key(&class)
            && let Some((_, user)) = self.symbols.get(&class.0)
        {
            self.methods.note_class(user, class, &mut self.types)?;
        }
        if let Some(Class::Object { name, .. }) = self.types.classes.get(&class)
            && name.ends_with("Exception")
        {
            self.exceptions.push(name.clone());
            if self.exceptions.len() == 1 && self.has_handler() {
                return Ok(give_up(Reason::Handler));
            } else if !self.builds_exceptions {
                return Ok(ControlFlow::Break(Ok(Ending::Threw(Exception::Unknown))));
            }
        }
        let Ok(length) = usize::try_from(length.unwrap_or(0)) else { return Ok(raise(routines::OVERFLOW)) };
        let Some(content) = Content::of(&self.types, class, || length) else {
            return Ok(give_up(Reason::UnknownLayout));
        };
        Ok(
            match self.allocations.allocate(
                &self.types,
                content,
                "",
                self.benches[self.side].sandbox.memory.area(ALLOCATIONS),
            ) {
                Some(offset) => ControlFlow::Continue(ALLOCATIONS.start + offset as u64),
                None => give_up(Reason::TooLarge),
            },
        )
    }
}

fn raise<T>(exception: &'static str) -> ControlFlow<End, T> {
    ControlFlow::Break(Ok(Ending::Threw(Exception::Raised(exception))))
}

fn give_up<T>(reason: Reason) -> ControlFlow<End, T> {
    ControlFlow::Break(Err(reason))
}
