//! From the IR to the runtime's hands.
//!
//! [`select`] turns the IR into machine instructions over virtual registers, [`allocate`] gives those registers and
//! spill slots, [`frame`] lays out the stack, and [`emit`] writes the bytes and what the collector and the unwinder
//! need. All of these are target-neutral: an architecture is an implementation of [`isa::Isa`].

pub(crate) mod allocate;
mod checker;
pub(crate) mod code;
pub(crate) mod emit;
pub(crate) mod frame;
pub(crate) mod isa;
mod listing;
pub(crate) mod output;
pub(crate) mod registers;
pub(crate) mod runtime;
pub(crate) mod select;

pub use output::{CodePosition, FunctionPart, Output, Relocation, RelocationTarget};
pub use runtime::{EntryPoint, Runtime};

use crate::error::{Error, Result};
use crate::ir::Function;
use crate::pipeline::stages;
use crate::session::Session;
use isa::{Isa, RegisterRequest};

/// Produces the code of a function whose blocks are laid out.
pub fn generate(function: &mut Function, session: &mut Session, runtime: &dyn Runtime) -> Result<Output> {
    (session.target.architecture.describe().generate)(function, session, runtime)
}

#[inline(never)]
pub(crate) fn generate_for<T: Isa>(
    function: &mut Function,
    session: &mut Session,
    runtime: &dyn Runtime,
) -> Result<Output> {
    if session.optimize && session.options.enable.tail_calls {
        select::choose_tail_calls(function);
    }
    let mut selector = select::Selector::<T>::new(function, session, runtime);
    stages::select(|| selector.run())?;
    if session.options.verify {
        selector.verify().map_err(|fault| Error::Internal(format!("in the back end: {fault}")))?;
    }
    let code = &mut selector.code;
    let ops = &selector.ops;
    let registers = T::registers(RegisterRequest {
        target: session.target,
        frame_pointer: code.needs.frame_pointer,
        few: session.options.stress.few_registers,
    });
    let allocation = stages::allocate(|| allocate::run(code, &registers, session));
    let frame = frame::Frame::new::<T>(function, code, &allocation, &registers)?;
    session.explain(|| listing::print(code, ops, &allocation));
    let method = emit::Method { function, code, allocation: &allocation, frame: &frame, registers: &registers };
    stages::emit(|| emit::run::<T>(method, ops, session, runtime))
}
