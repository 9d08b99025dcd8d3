//! From the IR to the runtime's hands.
//!
//! [`select`] turns the IR into machine instructions over virtual registers, [`allocate`] gives those registers and
//! spill slots, [`frame`] lays out the stack, and [`emit`] writes the bytes and what the collector and the unwinder
//! need. All of these are target-neutral: an architecture is an implementation of [`isa::Isa`].

mod allocate;
mod arm64;
mod checker;
mod code;
mod emit;
mod frame;
mod isa;
mod listing;
mod output;
mod registers;
mod runtime;
mod select;
#[cfg(test)]
mod tests;
mod x64;

use jit_ee::{CompiledCode, JitInfo};

pub use output::{FunctionPart, Output, Relocation, RelocationTarget};
pub use runtime::{EntryPoint, Runtime};

use crate::error::Result;
use crate::ir::Function;
use crate::session::Session;
use crate::target::Architecture;
use isa::Isa;

/// Produces the method's code and hands it to the runtime. If it fails, the runtime has been handed nothing.
pub fn compile(function: &mut Function, session: &mut Session, info: JitInfo) -> Result<CompiledCode> {
    Ok(generate(function, session, &info)?.publish(info))
}

/// Produces the code of a function whose blocks are laid out.
pub fn generate(function: &mut Function, session: &mut Session, runtime: &dyn Runtime) -> Result<Output> {
    match session.target.architecture {
        Architecture::X64 => generate_for::<x64::X64>(function, session, runtime),
        Architecture::Arm64 => generate_for::<arm64::Arm64>(function, session, runtime),
    }
}

#[inline(never)]
fn generate_for<T: Isa>(function: &mut Function, session: &mut Session, runtime: &dyn Runtime) -> Result<Output> {
    if session.optimize && session.options.enable.tail_calls {
        select::choose_tail_calls(function);
    }
    let mut selector = select::Selector::<T>::new(function, session, runtime);
    selector.run()?;
    let (code, ops) = (&mut selector.code, &selector.ops);
    let registers = T::registers(session.target, code.needs.frame_pointer, session.options.stress.few_registers);
    let allocation = allocate::run(code, &registers, session);
    let frame = frame::Frame::new::<T>(function, code, &allocation, &registers)?;
    session.explain(|| listing::print(code, ops, &allocation));
    let method = emit::Method { function, code, allocation: &allocation, frame: &frame, registers: &registers };
    emit::run::<T>(method, ops, session, runtime)
}
