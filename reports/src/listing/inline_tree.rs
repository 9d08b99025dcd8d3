//! The methods whose code a listing holds, and the calls that its JIT refused to inline.

use smol_str::SmolStr;

use super::Position;

/// Empty unless the JIT was asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InlineTree {
    /// Node 0 is the method itself. A caller comes before its callees.
    pub nodes: Vec<Inlinee>,
    pub refusals: Vec<Refusal>,
}

/// The method itself, or one inlined copy of another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inlinee {
    pub name: SmolStr,
    /// Nothing for a stub, for an inlinee of a recording that does not say, and in a listing that was read from text.
    pub definition: Option<Definition>,
    /// The call that it replaced. Nothing for the method itself.
    pub call: Option<Position>,
}

/// Where a method is defined, which is what it takes to find its lines in a PDB.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The assembly's simple name.
    pub assembly: SmolStr,
    /// The `MethodDef` token.
    pub token: u32,
}

/// A call that was not inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The node that the JIT named as the caller. It may name the method itself for a call in one of its inlinees.
    pub caller: u32,
    pub callee: SmolStr,
    pub reason: SmolStr,
}

impl Definition {
    /// Nothing for a token that has no row, as has that of a method which the runtime made.
    pub fn new(assembly: &str, token: u32) -> Option<Self> {
        const ROW: u32 = 0x00FF_FFFF;
        (token & ROW != 0).then(|| Self { assembly: assembly.into(), token })
    }
}

impl InlineTree {
    pub fn method_at(&self, position: Position) -> Option<&Inlinee> {
        self.nodes.get(position.inlinee as usize)
    }

    /// `position`, and then the calls that led there, ending in the method's own IL.
    pub fn stack(&self, position: Position) -> impl Iterator<Item = Position> {
        let outer = |&inner: &Position| self.method_at(inner)?.call.filter(|call| call.inlinee < inner.inlinee);
        std::iter::successors(Some(position), outer)
    }
}
