//! Tells the runtime which IL each piece of the code comes from, for stack traces, profilers and listings.

use jit_ee::{InlineTreeNode, JitInfo, MethodHandle, OffsetMapping, RichOffsetMapping};

use crate::backend::CodePosition;
use crate::ir::{Position, SourceMap};

/// Reports the map from native offsets to the method's own IL offsets.
pub fn report_boundaries(runtime: JitInfo, method: MethodHandle, source: &SourceMap, code: &[CodePosition]) {
    let mapping = |native_offset, position: Position| OffsetMapping { native_offset, il_offset: position.0, source: 0 };
    if source.inlinees.is_empty() {
        return runtime.set_boundaries(method, code.iter().map(|entry| mapping(entry.offset, entry.position)));
    }
    let mut map: Vec<_> = code.iter().map(|entry| mapping(entry.offset, source.outermost(entry.position))).collect();
    map.dedup_by_key(|entry| entry.il_offset);
    runtime.set_boundaries(method, map.into_iter());
}

/// Reports the inline tree, and the map from native offsets to the IL offsets of its nodes.
pub fn report_rich_mappings(runtime: JitInfo, method: MethodHandle, source: &SourceMap, code: &[CodePosition]) {
    let mapping = |entry: &CodePosition| {
        let (inlinee, il_offset) = source.resolve(entry.position);
        RichOffsetMapping { native_offset: entry.offset, inlinee: node_of(inlinee), il_offset, source: 0 }
    };
    let map: Vec<_> = code.iter().filter(|entry| entry.position.is_in_il()).map(mapping).collect();
    runtime.report_rich_mappings(&inline_tree(method, source), &map);
}

/// The method itself is node 0, and the inlinees follow in their order.
fn node_of(inlinee: Option<usize>) -> u32 {
    inlinee.map_or(0, |index| index as u32 + 1)
}

fn inline_tree(method: MethodHandle, source: &SourceMap) -> Vec<InlineTreeNode> {
    let leaf = |method| InlineTreeNode { method, il_offset: OffsetMapping::NO_MAPPING, child: 0, sibling: 0 };
    let methods = [method].into_iter().chain(source.inlinees.iter().map(|inlinee| inlinee.method));
    let mut nodes: Vec<_> = methods.map(leaf).collect();
    // Going backwards leaves each node's children linked in the order in which they were inlined.
    for (index, inlinee) in source.inlinees.iter().enumerate().rev() {
        let (parent, il_offset) = source.resolve(inlinee.call);
        let node = node_of(Some(index));
        let sibling = std::mem::replace(&mut nodes[node_of(parent) as usize].child, node);
        nodes[node as usize] = InlineTreeNode { il_offset, sibling, ..nodes[node as usize] };
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inline_tree_links_children_and_siblings() {
        let mut source = SourceMap::default();
        let first = source.add_inlinee(MethodHandle(0x20), Position(3), 10);
        let nested = source.add_inlinee(MethodHandle(0x30), first.at(9), 4);
        source.add_inlinee(MethodHandle(0x40), Position(12), 7);
        let describe = |node: &InlineTreeNode| (node.method.0, node.il_offset, node.child, node.sibling);
        let nodes: Vec<_> = inline_tree(MethodHandle(0x10), &source).iter().map(describe).collect();
        assert_eq!(nodes, [(0x10, u32::MAX, 1, 0), (0x20, 3, 2, 3), (0x30, 9, 0, 0), (0x40, 12, 0, 0)]);
        assert_eq!(source.resolve(nested), (Some(1), 0));
        assert_eq!(source.outermost(nested.at(3)), Position(3));
    }
}
