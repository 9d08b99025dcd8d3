//! Makes each try and funclet contiguous, and keeps the order of the blocks otherwise.

use crate::ir::{Block, Function, HandlerKind, Region, RegionKind, Table};

const UNPLACED: u32 = u32::MAX;

pub fn gather(function: &mut Function) {
    let sizes = sizes(function);
    // For each region, where its next block or inner try goes.
    let mut next = Table::<Region, u32>::filled(UNPLACED, function.regions.len());
    next[Region::BODY] = 0;
    let mut order = vec![Block::ENTRY; function.order.len()];
    let mut end = sizes[Region::BODY];
    let mut entries = Table::<Block, bool>::filled(false, function.blocks.len());
    for region in function.regions.keys() {
        let RegionKind::Try(handlers) = &mut function.regions[region].kind else { continue };
        if sizes[region] == 0 {
            handlers.clear();
        }
        for handler in handlers {
            let filter = match handler.kind {
                HandlerKind::Filter { entry, region } => Some((entry, region)),
                _ => None,
            };
            for (entry, funclet) in filter.into_iter().chain([(handler.entry, handler.region)]) {
                order[end as usize] = entry;
                next[funclet] = end + 1;
                entries[entry] = true;
                end += sizes[funclet];
            }
        }
    }

    let mut unplaced = Vec::new();
    for &block in function.order.iter().filter(|&&block| !entries[block]) {
        let region = function.blocks[block].region;
        unplaced.extend(function.enclosing(region).take_while(|&outer| next[outer] == UNPLACED));
        while let Some(inner) = unplaced.pop() {
            let outer = function.regions[inner].parent.expect("the body is placed");
            next[inner] = next[outer];
            next[outer] += sizes[inner];
        }
        order[next[region] as usize] = block;
        next[region] += 1;
    }
    function.order = order;
}

/// The number of blocks in each region and the tries inside it.
fn sizes(function: &Function) -> Table<Region, u32> {
    let mut sizes = Table::filled(0, function.regions.len());
    for &block in &function.order {
        sizes[function.blocks[block].region] += 1;
    }
    for (region, data) in function.regions.entries().rev() {
        if let (RegionKind::Try(_), Some(parent)) = (&data.kind, data.parent) {
            sizes[parent] += sizes[region];
        }
    }
    sizes
}
