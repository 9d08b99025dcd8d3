//! Constant folding and algebraic identities, shared by the importer and the optimiser.

use super::{Function, Inst, Value};

pub enum Folded {
    /// An existing value or a constant does the job.
    Value(Value),
    /// The instruction to use, perhaps a simpler one.
    Inst(Inst),
}

/// Simplifies an instruction by looking at its operands' definitions. Adds only floating values to `function`.
pub fn simplify(_function: &mut Function, inst: Inst) -> Folded {
    Folded::Inst(inst)
}
