//! What a JIT says of the IL that each piece of its code comes from.

use serde::{Deserialize, Serialize};

use crate::{InlineTreeNode, OffsetMapping, RichOffsetMapping};

/// A place in the IL of one node of the inline tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IlPlace {
    pub node: u32,
    pub il_offset: u32,
}

/// One call that was replaced by its callee's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlinedCall {
    /// The callee's method handle.
    pub callee: u64,
    pub call: IlPlace,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    /// The nodes of the inline tree from number 1 on. Node 0 is the method itself, and a caller precedes its callees.
    pub inlinees: Vec<InlinedCall>,
    /// Native offsets in order, each with the place that the code from there on comes from. Of several at one offset,
    /// the last holds.
    pub places: Vec<(u32, Option<IlPlace>)>,
}

/// What a JIT has given to `setBoundaries` and `reportRichMappings`.
#[derive(Default)]
pub(super) struct Reported {
    pub(super) boundaries: Vec<OffsetMapping>,
    pub(super) tree: Vec<InlineTreeNode>,
    pub(super) rich: Vec<RichOffsetMapping>,
}

impl Reported {
    /// The rich mappings say nothing of prologs, epilogs and code that the JIT made up, so the boundaries supply those.
    /// Without a tree that makes sense, the boundaries are all that there is.
    pub(super) fn sources(&self) -> Sources {
        let inlinees = self.inlinees();
        let in_il = |node, il_offset| (il_offset < OffsetMapping::EPILOG).then_some(IlPlace { node, il_offset });
        let plain = self.boundaries.iter().filter(|at| inlinees.is_none() || at.il_offset >= OffsetMapping::EPILOG);
        let (epilogs, others): (Vec<_>, Vec<_>) = plain.partition(|at| at.il_offset == OffsetMapping::EPILOG);
        let of_boundary = |at: &OffsetMapping| (at.native_offset, in_il(0, at.il_offset));
        let is_in_tree = |node: u32| inlinees.as_ref().is_some_and(|inlinees| node as usize <= inlinees.len());
        let rich = self.rich.iter().filter(|at| is_in_tree(at.inlinee));
        let rich = rich.map(|at| (at.native_offset, in_il(at.inlinee, at.il_offset)));
        let mut places: Vec<_> =
            others.into_iter().map(of_boundary).chain(rich).chain(epilogs.into_iter().map(of_boundary)).collect();
        places.sort_by_key(|&(offset, _)| offset);
        Sources { inlinees: inlinees.unwrap_or_default(), places }
    }

    fn inlinees(&self) -> Option<Vec<InlinedCall>> {
        let mut parents = vec![None; self.tree.len()];
        for (parent, node) in (0..).zip(&self.tree) {
            let mut child = node.child;
            while child != 0 {
                let is_new = parents.get_mut(child as usize)?.replace(parent).is_none();
                (is_new && child > parent).then_some(())?;
                child = self.tree[child as usize].sibling;
            }
        }
        let inlined = |(node, parent): (&InlineTreeNode, &Option<u32>)| {
            Some(InlinedCall { callee: node.method.0, call: IlPlace { node: (*parent)?, il_offset: node.il_offset } })
        };
        self.tree.get(1..)?.iter().zip(&parents[1..]).map(inlined).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MethodHandle;

    #[test]
    fn a_tree_that_goes_round_in_circles_leaves_the_boundaries() {
        let node = |child, sibling| InlineTreeNode { method: MethodHandle(8), il_offset: 3, child, sibling };
        let boundary = |native_offset, il_offset| OffsetMapping { native_offset, il_offset, source: 0 };
        let mut reported = Reported {
            boundaries: vec![boundary(0, OffsetMapping::PROLOG), boundary(4, 3), boundary(9, OffsetMapping::EPILOG)],
            tree: vec![node(1, 0), node(0, 0)],
            rich: vec![RichOffsetMapping { native_offset: 4, inlinee: 1, il_offset: 7, source: 0 }],
        };
        let places = |node, il_offset| [(0, None), (4, Some(IlPlace { node, il_offset })), (9, None)];
        assert_eq!(reported.sources().places, places(1, 7));
        reported.tree[1].sibling = 1;
        assert_eq!(reported.sources(), Sources { inlinees: Vec::new(), places: places(0, 3).into() });
    }
}
