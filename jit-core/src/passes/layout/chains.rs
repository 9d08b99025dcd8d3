//! Improves an order of blocks by the profile, so that the most frequent edges fall through.
//!
//! The method is that of Pettis and Hansen (Profile Guided Code Positioning, 1990): heaviest first, an edge joins two
//! *chains* of blocks if it leads from the end of one to the start of the other.

use crate::ir::{Block, Exit, Function, Table};

/// A jump that falls through vanishes, whereas a branch only goes the quicker way.
const JUMP_BONUS: f32 = 1.25;
/// An edge with less than this share of either block's runs would bring cold code into hot.
const LEAST_SHARE: f32 = 0.05;

#[derive(Clone, Copy, Default)]
struct Link {
    next: Option<Block>,
    previous: Option<Block>,
    /// For a block at either end of its chain, the one at the other end, unless that is itself.
    other_end: Option<Block>,
    is_placed: bool,
}

/// Each chain goes where the earliest of its blocks was.
pub fn rearrange(function: &Function, order: &[Block]) -> Vec<Block> {
    let mut links = Table::<Block, Link>::filled(Link::default(), function.blocks.len());
    for (_, from, to) in heaviest_edges(function, order) {
        let [first, last] = [from, to].map(|end| links[end].other_end.unwrap_or(end));
        if links[from].next.is_none() && links[to].previous.is_none() && first != to {
            links[from].next = Some(to);
            links[to].previous = Some(from);
            links[first].other_end = Some(last);
            links[last].other_end = Some(first);
        }
    }
    let mut arranged = Vec::with_capacity(order.len());
    for &block in order {
        if links[block].is_placed {
            continue;
        }
        let mut next = std::iter::successors(Some(block), |&later| links[later].previous).last();
        while let Some(member) = next {
            arranged.push(member);
            links[member].is_placed = true;
            next = links[member].next;
        }
    }
    arranged
}

fn heaviest_edges(function: &Function, order: &[Block]) -> Vec<(f32, Block, Block)> {
    let mut edges = Vec::with_capacity(2 * order.len());
    for &block in order {
        let data = &function.blocks[block];
        for edge in data.edges.iter().filter(|_| data.exit != Exit::Switch) {
            let target = &function.blocks[edge.target];
            let (share, bonus) = if data.exit == Exit::Jump { (1.0, JUMP_BONUS) } else { (edge.likelihood, 1.0) };
            let runs = data.weight * share;
            // A try is gathered afterwards, which would break a chain that leaves it.
            if target.region == data.region
                && target.weight > 0.0
                && runs >= LEAST_SHARE * data.weight.max(target.weight)
            {
                edges.push((runs * bonus, block, edge.target));
            }
        }
    }
    edges.sort_by_key(|edge| !edge.0.to_bits());
    edges
}
