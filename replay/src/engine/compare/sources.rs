//! Puts into a listing what its JIT said of where the code comes from.

use jit_collections::{Context, names};
use jit_ee::MethodHandle;
use jit_ee::il::{self, Opcode};
use jit_ee::server::{IlPlace, Sources};
use jit_reports::listing::{Definition, InlineTree, Inlinee, Listing, Position, Refusal};
use rustc_hash::FxHashMap;

use crate::engine::workers::Compilation;

const UNNAMED: &str = "a method that the recording does not name";

/// Gives `listing`, which is of `compilation`, its inline tree and its instructions' positions. It does nothing unless
/// the JIT was asked for [`Insight::Sources`](crate::engine::workers::Insight::Sources).
pub fn mark(listing: &mut Listing, context: &Context, compilation: &Compilation) {
    Callees::default().mark(listing, context, compilation);
}

/// What is known of the callees met so far. Naming one takes many questions, and the same few turn up everywhere.
#[derive(Default)]
pub struct Callees {
    /// By the number of the process, and the handle.
    known: FxHashMap<(usize, u64), Inlinee>,
    skips_definitions: bool,
}

impl Callees {
    /// For listings that are only printed. Most recordings keep the definitions far from the names.
    pub fn without_definitions() -> Self {
        Self { skips_definitions: true, ..Self::default() }
    }

    /// All contexts must be of one collection.
    pub fn get(&mut self, context: &Context, handle: u64) -> &Inlinee {
        let method = MethodHandle(handle);
        self.known.entry((context.process_number(), handle)).or_insert_with(|| {
            let name = context.inspect(|info, _| names::method(info, method));
            let definition =
                (!self.skips_definitions).then(|| context.inspect(|info, _| names::definition(info, method)));
            Inlinee {
                name: name.as_deref().unwrap_or(UNNAMED).into(),
                definition: definition.flatten().and_then(|(assembly, token)| Definition::new(&assembly, token)),
                call: None,
            }
        })
    }

    /// See [`mark`].
    pub fn mark(&mut self, listing: &mut Listing, context: &Context, compilation: &Compilation) {
        let Some(sources) = compilation.sources() else { return };
        place(listing, sources);
        let definition = context.summary().ok().and_then(|own| Definition::new(&own.assembly, own.token));
        let mut nodes = vec![Inlinee { name: listing.header.name.as_str().into(), definition, call: None }];
        for inlined in &sources.inlinees {
            nodes.push(Inlinee { call: Some(position(inlined.call)), ..self.get(context, inlined.callee).clone() });
        }
        if !sources.inlinees.is_empty() && !knows_its_calls(context, sources) {
            nodes.iter_mut().flat_map(|node| &mut node.call).for_each(|call| call.il_offset = Position::UNKNOWN_OFFSET);
        }
        // A JIT names the caller by its method, so of several copies of one inlinee the first stands for all.
        let first_nodes: FxHashMap<u64, u32> =
            sources.inlinees.iter().enumerate().rev().map(|(index, it)| (it.callee, index as u32 + 1)).collect();
        let refusals = compilation.inlining.iter().filter_map(|decision| {
            Some(Refusal {
                reason: decision.refusal.as_deref()?.into(),
                caller: first_nodes.get(&decision.caller).copied().unwrap_or(0),
                callee: self.get(context, decision.callee).name.clone(),
            })
        });
        listing.inlines = InlineTree { refusals: refusals.collect(), nodes };
    }
}

/// Gives each instruction its position.
pub fn place(listing: &mut Listing, sources: &Sources) {
    let mut places = sources.places.iter().peekable();
    let mut current = None;
    for instruction in &mut listing.instructions {
        while let Some((_, place)) = places.next_if(|&&(start, _)| Some(start) <= instruction.offset) {
            current = place.map(position);
        }
        instruction.position = current;
    }
}

/// Whether the tree gives the offsets of its calls. The RyuJIT of .NET 10 gives whatever was in memory, which is mostly
/// zero and hardly ever the offset of a call.
fn knows_its_calls(context: &Context, sources: &Sources) -> bool {
    use Opcode::{Call, Calli, Callvirt, Constrained, Newobj, Tail};
    let own = || sources.inlinees.iter().filter(|inlined| inlined.call.node == 0).map(|inlined| inlined.call.il_offset);
    let is_call = |il: &[u8], offset| {
        il::decode(il, offset)
            .is_ok_and(|it| matches!(it.opcode, Call | Callvirt | Newobj | Calli | Constrained | Tail))
    };
    // No method with this much IL is inlined, nor inlines anything.
    let is_possible = |offset| offset < 1 << 20 || offset == Position::UNKNOWN_OFFSET;
    own().any(|offset| offset != 0)
        && sources.inlinees.iter().all(|inlined| is_possible(inlined.call.il_offset))
        && context.inspect(|_, method| own().all(|offset| is_call(method.il(), offset))) == Some(true)
}

pub fn position(IlPlace { node, il_offset }: IlPlace) -> Position {
    Position { inlinee: node, il_offset }
}
