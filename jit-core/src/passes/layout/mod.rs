//! Puts the blocks in the order of the code.
//!
//! Afterwards `order` holds only reachable blocks: the entry first, then the rest of the body, then each funclet, a
//! filter just before its handler. Every try is contiguous, and one with no blocks has no handlers. In optimised code,
//! loops are contiguous and test at the bottom, and rare blocks come last in their region. With a profile, so do the
//! side paths, just before those, and the most frequent edges fall through.

mod chains;
mod measured;
mod regions;
mod weights;

use self::measured::Remoteness;
use crate::analysis::{BitSet, Cfg, Loop, Loops, reverse_postorder};
use crate::ir::{Block, Exit, Function, RetainCopied};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 && !function.has_handlers() {
        return;
    }
    if session.optimize {
        let cfg = session.take_cfg(function);
        arrange(function, &cfg);
    } else {
        drop_unreachable(function);
    }
    if function.has_handlers() {
        regions::gather(function);
    }
}

fn drop_unreachable(function: &mut Function) {
    let reachable = reverse_postorder(function);
    if reachable.len() < function.order.len() {
        let mut kept = BitSet::new(function.blocks.len());
        for block in reachable {
            kept.insert(block);
        }
        function.order.retain_copied(|block| kept.contains(block));
    }
}

fn arrange(function: &mut Function, cfg: &Cfg) {
    let loops = cfg.loops(function);
    weights::spread_rarity(function, &cfg.graph);
    let mut remoteness = Remoteness::default();
    match loops {
        // For an irreducible graph the importer's weights are better, since they go by the IL.
        Some(loops) if loops.irregular => {}
        _ if function.is_profiled => remoteness = measured::weigh(function, cfg),
        _ => weights::estimate(function, &cfg.graph, loops),
    }
    let mut order = std::mem::take(&mut function.order);
    if let Some(loops) = loops {
        order.clone_from(&loops.order);
        for id in loops.all() {
            rotate(function, loops, id, &remoteness, &mut order[loops.span(id)]);
        }
    }
    if !remoteness.is_empty() {
        order.sort_by_key(|&block| remoteness[block]);
        order = chains::rearrange(function, &order);
    }
    let is_rare = |block: Block| function.blocks[block].weight == 0.0 && block != Block::ENTRY;
    let mut rare = Vec::with_capacity(order.len());
    order.retain_copied(|block| {
        if is_rare(block) {
            rare.push(block);
        }
        !is_rare(block)
    });
    order.append(&mut rare);
    function.order = order;
}

/// Moves the test at the top of a loop below the jump back to it, so that an iteration takes one branch.
fn rotate(function: &Function, loops: &Loops, id: Loop, remoteness: &Remoteness, blocks: &mut [Block]) {
    let header = loops.header(id);
    let is_common =
        |block: &Block| function.blocks[*block].weight > 0.0 && remoteness.get(*block) <= remoteness.get(header);
    let Some(bottom) = blocks.iter().copied().rfind(is_common).map(|block| &function.blocks[block]) else { return };
    if bottom.exit != Exit::Jump || bottom.edges[0].target != header {
        return;
    }
    let leaves = |block: Block| {
        let data = &function.blocks[block];
        data.exit == Exit::Branch && data.successors().any(|next| !loops.contains(id, next) && is_common(&next))
    };
    let region = function.blocks[header].region;
    let is_plain = |block: &&Block| loops.innermost(**block) == Some(id) && function.blocks[**block].region == region;
    if let Some(test) = blocks.iter().take_while(is_plain).position(|&block| leaves(block))
        && bottom.region == region
    {
        blocks.rotate_left(test + 1);
    }
}
