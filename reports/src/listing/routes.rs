//! The routes that control can take through a listing's blocks, going through each loop once.

use smallvec::SmallVec;

use super::{EntryKind, Flow, Listing};

type Successors = Vec<SmallVec<[usize; 2]>>;

/// The control flow graph without its cycles. Blocks go by their indices.
pub(crate) struct Routes {
    successors: Successors,
    postorder: Vec<usize>,
}

impl Routes {
    pub fn of(listing: &Listing) -> Self {
        let mut successors: Successors = (0..listing.blocks.len()).map(|block| listing.successors(block)).collect();
        let mut ranks = vec![0; successors.len()];
        postorder(&successors).into_iter().enumerate().for_each(|(rank, block)| ranks[block] = rank);
        let depth = |block: usize| listing.blocks[block].standing.loop_depth;
        // A loop that is tested at its header is left from there, so its back edge leads on to that exit.
        let exits = |header| listing.successors(header).into_iter().filter(move |&next| depth(next) < depth(header));
        for (block, own) in successors.iter_mut().enumerate() {
            for next in std::mem::take(own) {
                if ranks[next] < ranks[block] { own.push(next) } else { own.extend(exits(next)) }
            }
        }
        Self { postorder: postorder(&successors), successors }
    }

    /// The most of `blocks` that lie on one route. A block that is given twice counts twice.
    pub fn most_passed(&self, blocks: impl IntoIterator<Item = usize>) -> usize {
        let mut most = vec![0; self.successors.len()];
        blocks.into_iter().for_each(|block| most[block] += 1);
        for &block in &self.postorder {
            most[block] += self.successors[block].iter().map(|&next| most[next]).max().unwrap_or(0);
        }
        most.into_iter().max().unwrap_or(0)
    }
}

fn postorder(successors: &Successors) -> Vec<usize> {
    let mut is_visited = vec![false; successors.len()];
    let mut order = Vec::with_capacity(successors.len());
    let mut pending = Vec::from_iter((0..successors.len()).rev().map(|block| (block, false)));
    while let Some((block, is_done)) = pending.pop() {
        if is_done {
            order.push(block);
        } else if !std::mem::replace(&mut is_visited[block], true) {
            pending.push((block, true));
            pending.extend(successors[block].iter().map(|&next| (next, false)));
        }
    }
    order
}

impl Listing {
    /// A switch is taken to lead to the cases of all tables.
    fn successors(&self, block: usize) -> SmallVec<[usize; 2]> {
        let blocks = &self.blocks;
        let flow = self.instructions_of(&blocks[block]).last().map_or(Flow::Next, |last| last.effect.flow);
        let block_at = |target: u32| blocks.partition_point(|block| block.instructions.start < target as usize);
        let entries = if flow == Flow::Switch { &self.entries[..] } else { &[] };
        let cases = entries.iter().filter_map(|entry| match entry.kind {
            EntryKind::Case { target, .. } => blocks.iter().position(|block| block.label == Some(target)),
            _ => None,
        });
        let next = flow.falls_through().then_some(block + 1).into_iter();
        next.chain(flow.branch_target().map(block_at)).chain(cases).filter(|&next| next < blocks.len()).collect()
    }
}
