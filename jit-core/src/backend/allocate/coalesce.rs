//! Joins block parameters with the arguments that they are never live together with, heaviest edges first.

use super::liveness::Liveness;
use super::{Allocation, Variable};
use crate::backend::code::{Code, Origin, VReg};
use crate::ir::Table;

/// Half-open ranges of positions, ascending and apart.
type Ranges = Vec<(u32, u32)>;

pub fn run(code: &Code, liveness: &Liveness, allocation: &mut Allocation) {
    let variables = &mut allocation.variables;
    let mut edges: Vec<_> = (0..code.edges.len()).filter(|&edge| !code.edges[edge].args.is_empty()).collect();
    edges.sort_unstable_by_key(|&edge| u64::from(!code.edge_weight(edge).to_bits()) << 32 | edge as u64);
    let mut ranges = Table::<VReg, Ranges>::filled(Vec::new(), variables.len());
    let mut joined = Vec::new();
    for edge in edges.iter().map(|&edge| &code.edges[edge]) {
        for (&param, &arg) in code.list(code.nodes[edge.to].params).iter().zip(code.list(edge.args)) {
            let (a, b) = (find(variables, param), find(variables, arg));
            if a == b
                || variables[b].constant
                || variables[a].ty != variables[b].ty
                || variables[param].use_weight == 0.0
            {
                continue;
            }
            for vreg in [a, b] {
                if ranges[vreg].is_empty() {
                    ranges[vreg].extend(liveness.ranges(code, vreg, variables[vreg].start));
                    ranges[vreg].sort_unstable();
                }
            }
            // The owner's origin says where the slot is, so a stack parameter must stay the owner.
            let rank = |vreg: VReg| (code.vregs[vreg].origin != Origin::Defined, ranges[vreg].len());
            let (owner, member) = if rank(a) >= rank(b) { (a, b) } else { (b, a) };
            if !overlap(&ranges[owner], &ranges[member]) {
                for range in std::mem::take(&mut ranges[member]) {
                    let at = ranges[owner].partition_point(|other| other.0 < range.0);
                    ranges[owner].insert(at, range);
                }
                join(variables, owner, member);
                joined.push(member);
            }
        }
    }
    for member in joined.into_iter().rev() {
        variables[member].owner = find(variables, member);
    }
    for vreg in &mut allocation.live {
        *vreg = variables[*vreg].owner;
    }
}

fn find(variables: &Table<VReg, Variable>, mut vreg: VReg) -> VReg {
    while variables[vreg].owner != vreg {
        vreg = variables[vreg].owner;
    }
    vreg
}

fn overlap(long: &Ranges, short: &Ranges) -> bool {
    short
        .iter()
        .any(|&(start, end)| long.get(long.partition_point(|other| other.1 <= start)).is_some_and(|next| next.0 < end))
}

fn join(variables: &mut Table<VReg, Variable>, owner: VReg, member: VReg) {
    variables[member].owner = owner;
    let (member, owner) = (variables[member], &mut variables[owner]);
    owner.crossing += member.crossing;
    owner.use_weight += member.use_weight;
    owner.definition_weight += member.definition_weight;
    (owner.start, owner.end) = (owner.start.min(member.start), owner.end.max(member.end));
    if !owner.hint.is_some() {
        owner.hint = member.hint;
    }
}
