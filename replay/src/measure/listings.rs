//! The listing of code that ran, from what the recorder logged of it.

use jit_collections::live::measured::PlacedMethod;
use jit_ee::server::InlinedCall;
use jit_ee::{ModuleHandle, Token};
use jit_reports::ContextId;
use jit_reports::listing::{Inlinee, Listing, Position};

use super::tally::Body;
use crate::codediff::names::without_ordinals;
use crate::disasm::{Addresses, Detail, Disassembler, Helpers, Names};
use crate::engine::compare::sources;
use crate::target::Target;

struct LoggedNames<'a>(&'a PlacedMethod);

impl LoggedNames<'_> {
    fn find(&self, address: u64) -> Option<&Option<String>> {
        self.0.addresses.iter().find(|(own, _)| *own == address).map(|(_, name)| name)
    }
}

impl Names for LoggedNames<'_> {
    fn address(&self, address: u64) -> Option<String> {
        self.find(address)?.clone()
    }

    fn literal(&self, _: ModuleHandle, _: Token) -> Option<String> {
        None
    }

    fn caught_class(&self, _: Token) -> Option<String> {
        None
    }

    fn is_address(&self, value: u64) -> bool {
        self.find(value).is_some()
    }
}

impl Body {
    /// It holds nothing that differs between two processes.
    pub fn listing(&self) -> Listing {
        let method = &self.method;
        let disassembler = Disassembler {
            code: &method.code,
            target: Target::X64,
            helpers: &Helpers::from_iter(method.helpers.iter().copied()),
            names: &LoggedNames(method),
            addresses: Addresses::Hidden,
        };
        let id = ContextId { name: method.name.clone(), tier: method.tier.name().into(), ..ContextId::default() };
        let mut listing = disassembler.listing(&id, Detail::Instructions);
        listing.hide_tokens();
        listing.rename_symbols(without_ordinals);
        sources::place(&mut listing, &method.sources);
        let inlinee = |(inlined, name): (&InlinedCall, &String)| Inlinee {
            name: without_ordinals(name).into(),
            // RyuJIT gives whatever was in memory as the offset, and the log has no IL to check it against.
            call: Some(Position { inlinee: inlined.call.node, il_offset: Position::UNKNOWN_OFFSET }),
            ..Inlinee::default()
        };
        listing.inlines.nodes.push(Inlinee { name: method.name.as_str().into(), ..Inlinee::default() });
        listing.inlines.nodes.extend(method.sources.inlinees.iter().zip(&method.inlinees).map(inlinee));
        listing
    }

    /// How often each instruction of the body's `listing` ran.
    pub fn counts_of(&self, listing: &Listing) -> Vec<u64> {
        let runs = |offset: Option<u32>| {
            let index = self.counts.binary_search_by_key(&offset?, |&(start, _)| start).ok()?;
            Some(self.counts[index].1)
        };
        listing.instructions.iter().map(|instruction| runs(instruction.offset).unwrap_or(0)).collect()
    }
}
