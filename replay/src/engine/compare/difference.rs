//! How and why one method's code differs between two compiles.

use jit_collections::Context;
use jit_reports::causes::{self, Explanation};
use jit_reports::listing::Listing;
use jit_reports::{ContextId, Sides};

use super::sources::Callees;
use super::stages::{self, FirstPass};
use super::{Side, inlining, namer};
use crate::disasm::{Disassembler, KnownNames};
use crate::engine::workers::Compilation;

pub struct Difference {
    pub listings: Sides<Listing>,
    pub explanation: Explanation,
    pub first_pass: Option<FirstPass>,
}

impl Difference {
    /// Nothing if a side has no code, or if the listings are the same. `known` are names from the context's process.
    pub fn of<'a>(
        sides: &Sides<Side>,
        compiled: &Sides<Compilation>,
        context: &'a Context<'a>,
        id: &ContextId,
        callees: &mut Callees,
        known: &mut KnownNames,
    ) -> Option<Self> {
        let names = namer(context, &[&compiled.base, &compiled.diff]);
        let base = sides.base.disassembler(&compiled.base, &names)?;
        let disassemblers = Sides::new(base, sides.diff.disassembler(&compiled.diff, &names)?);
        names.swap_known(known);
        let listings = Disassembler::differing(&disassemblers, id);
        names.forget_literals();
        names.swap_known(known);
        let mut listings = listings?;
        listings.base.header.jit = sides.base.jit().name.to_string();
        listings.diff.header.jit = sides.diff.jit().name.to_string();
        let decisions = inlining::disputed_decisions(context, compiled, callees);
        Some(Self {
            explanation: causes::explain(&listings, decisions.map(Vec::as_slice)),
            first_pass: stages::first_pass(compiled.map(Compilation::stages)),
            listings,
        })
    }

    /// Adds the inline trees and the instructions' positions, where the JITs have told them.
    pub fn mark(&mut self, compiled: &Sides<Compilation>, context: &Context, callees: &mut Callees) {
        callees.mark(&mut self.listings.base, context, &compiled.base);
        callees.mark(&mut self.listings.diff, context, &compiled.diff);
    }

    /// Each side's IR at the first pass that differs, if they were `compiled` with every stage dumped.
    pub fn dumps<'c>(&self, compiled: &'c Sides<Compilation>) -> Option<Sides<&'c str>> {
        let FirstPass { name, stages_done } = self.first_pass.as_ref()?;
        let dump = |side: &'c Compilation, done| stages::dump_at(&side.dump, side.stages(), name, done);
        let base = dump(&compiled.base, stages_done.map(|done| done.base));
        Some(Sides::new(base, dump(&compiled.diff, stages_done.map(|done| done.diff))))
    }
}
