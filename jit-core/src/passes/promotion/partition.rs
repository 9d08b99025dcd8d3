//! Divides a local into the fields that physical promotion could make, going by how it is accessed.
//!
//! Accesses that overlap form a cluster. It becomes either one wide field, which narrow accesses reach into, or its
//! narrowest accesses, which wide ones put together and take apart.

use std::ops::Range;

use super::cost::{self, scale};
use super::uses::{Candidate, CandidateId, Field, Use, Uses};
use crate::analysis::accesses::{Access, AccessKind};
use crate::analysis::bytes::{ByteSet, Grid};
use crate::ir::{Function, Type};
use crate::options::Switches;

/// Bounds the search for how a struct was built.
const MOST_USES_SEARCHED: usize = 8;

/// The loads and stores of one range of bytes.
#[derive(Clone, Copy)]
struct Slice {
    offset: u32,
    ty: Type,
    /// Whether these bytes are only accessed as a piece: a register's worth of the struct, for a call or return.
    piece: bool,
    loads: f32,
    stores: f32,
}

impl Slice {
    fn end(&self) -> u32 {
        self.offset + self.ty.size()
    }
}

/// What the uses of one local look like.
struct Survey {
    /// Sorted by offset, and at one offset with the wider first.
    slices: Vec<Slice>,
    /// The offsets inside the local where block operations start or end.
    cuts: Vec<u32>,
    /// The weight of the copies that may hand it fields one by one.
    copies_in: f32,
}

/// Gives a candidate the fields that its own loads and stores suggest.
/// If reinterpretation is off, bytes that are accessed as several types get none, and the local is refused.
pub fn observe(function: &Function, uses: &mut Uses, id: CandidateId, enable: &Switches) {
    let reinterpret = enable.reinterpretation;
    if reinterpret && observe_plain_fields(uses, id) {
        return;
    }
    let survey = Survey::of(function, uses, id);
    uses.candidates[id].needed = uses.live_uses(id).fold(0, |set, it| set | it.needed);
    let candidate = &mut uses.candidates[id];
    let mut rest = &survey.slices[..];
    while let [first, others @ ..] = rest {
        let mut end = first.end();
        let joined = others.iter().take_while(|slice| {
            let overlaps = slice.offset < end;
            end = if overlaps { end.max(slice.end()) } else { end };
            overlaps
        });
        let cluster;
        (cluster, rest) = rest.split_at(1 + joined.count());
        let views = cluster.iter().filter(|slice| !slice.piece);
        if !reinterpret && views.clone().any(|slice| is_reinterpretation(function, candidate, slice, views.clone())) {
            candidate.refusal = Some("its bytes are viewed as several types");
            return candidate.fields.clear();
        }
        if survey.prefers_container(cluster) {
            candidate.fields.push(candidate.field(first.offset, first.ty));
        } else {
            for slice in cluster.iter().filter(|slice| survey.is_indivisible(slice, cluster)) {
                candidate.fields.push(candidate.field(slice.offset, slice.ty));
            }
        }
    }
}

/// The usual case, in which accesses are to the same bytes or apart, and nothing cuts through them. False in any other.
#[inline]
fn observe_plain_fields(uses: &mut Uses, id: CandidateId) -> bool {
    let Candidate { grid, data, uses: own, fields, needed, is_plain, .. } = &mut uses.candidates[id];
    // The bytes of all fields, of those whose type is only a register's, and the bytes that follow a cut.
    let mut taken = 0;
    let mut untyped = 0;
    let mut cuts = 0u64;
    let mut needs_frame = false;
    for it in own.iter().map(|&id| &uses.all[id]).filter(|it| it.needed != 0) {
        let Access { offset, size, kind, .. } = it.access;
        *needed |= it.needed;
        needs_frame |= it.through_memory;
        let (AccessKind::Load(ty) | AccessKind::Store(ty)) = kind else {
            if size != grid.size() {
                cuts |= grid.touching(offset..offset + 1) | grid.touching(offset + size..offset + size + 1);
            }
            continue;
        };
        let ty = if it.piece { narrowed(*grid, *data, it, ty) } else { ty };
        let position = fields.iter().take_while(|field| field.offset < offset).count();
        match fields.get_mut(position) {
            _ if it.through_memory => {}
            Some(field) if field.offset == offset && field.ty.size() == ty.size() => {
                if untyped & field.bytes != 0 && !it.piece {
                    field.ty = ty;
                    untyped &= !field.bytes;
                }
            }
            _ => {
                let bytes = grid.touching(offset..offset + ty.size());
                if bytes & taken != 0 || offset + ty.size() > grid.size() || !grid.is_exact() {
                    fields.clear();
                    return false;
                }
                fields.insert(position, Field { offset, ty, bytes, promoted: true });
                taken |= bytes;
                untyped |= if it.piece { bytes } else { 0 };
            }
        }
    }
    if cuts != 0 && fields.iter().any(|field| field.bytes & field.bytes << 1 & cuts != 0) {
        fields.clear();
        return false;
    }
    *is_plain = !needs_frame;
    true
}

/// The upper half of a register is often only padding.
fn narrowed(grid: Grid, data: ByteSet, piece: &Use, ty: Type) -> Type {
    let is_half_empty = || data & grid.touching(piece.access.offset + Type::I32.size()..piece.access.end()) == 0;
    match ty {
        Type::I64 if is_half_empty() => Type::I32,
        Type::F64 if is_half_empty() => Type::F32,
        _ => ty,
    }
}

/// Whether a candidate gets its fields one by one, going by its first uses.
fn is_built_in_parts(uses: &Uses, id: CandidateId) -> bool {
    uses.live_uses(id).take(MOST_USES_SEARCHED).any(|it| matches!(it.access.kind, AccessKind::Store(_)) && !it.piece)
}

fn is_reinterpretation<'a>(
    function: &Function,
    candidate: &Candidate,
    slice: &Slice,
    mut views: impl Iterator<Item = &'a Slice>,
) -> bool {
    let nodes = function.locals[candidate.local].layout.map_or(&[][..], |layout| &function.layouts[layout].nodes);
    let declared = nodes.iter().any(|node| node.ty.size() == slice.ty.size() && node.offset == slice.offset);
    !declared
        || views.any(|other| {
            other.offset > slice.offset && other.offset < slice.end()
                || other.offset == slice.offset && other.ty != slice.ty
        })
}

impl Survey {
    fn of(function: &Function, uses: &Uses, id: CandidateId) -> Self {
        let room = uses.candidates[id].uses.len();
        let mut survey = Self { slices: Vec::with_capacity(room), cuts: Vec::with_capacity(2 * room), copies_in: 0.0 };
        let Candidate { grid, data, .. } = uses.candidates[id];
        let size = grid.size();
        for it in uses.live_uses(id) {
            let weight = scale(function, it);
            let narrowed = |ty| if it.piece { narrowed(grid, data, it, ty) } else { ty };
            match it.access.kind {
                AccessKind::Load(_) | AccessKind::Store(_) if it.through_memory => {}
                AccessKind::Load(ty) => survey.slice(it.access.offset, narrowed(ty), it.piece).loads += weight,
                AccessKind::Store(ty) => survey.slice(it.access.offset, narrowed(ty), it.piece).stores += weight,
                kind => {
                    let Range { start, end } = it.range();
                    // A piece may overhang the end of the local, which a block operation then cuts.
                    let edges = [start, end]
                        .into_iter()
                        .filter(|&edge| edge != 0 && (edge < size || edge % Type::POINTER_SIZE != 0));
                    survey.cuts.extend(edges);
                    let source = it.partner.filter(|_| kind.defines()).map(|source| uses.all[source].candidate);
                    if source.is_some_and(|source| is_built_in_parts(uses, source)) {
                        survey.copies_in += weight;
                    }
                }
            }
        }
        survey.cuts.sort_unstable();
        survey
    }

    fn slice(&mut self, offset: u32, ty: Type, piece: bool) -> &mut Slice {
        let key = |offset: u32, ty: Type| (offset, std::cmp::Reverse(ty.size()));
        let found = self.slices.binary_search_by_key(&key(offset, ty), |slice| key(slice.offset, slice.ty));
        let index = found.unwrap_or_else(|index| {
            self.slices.insert(index, Slice { offset, ty, piece, loads: 0.0, stores: 0.0 });
            index
        });
        let slice = &mut self.slices[index];
        if slice.piece && !piece {
            slice.ty = ty;
            slice.piece = false;
        }
        slice
    }

    fn is_cut(&self, slice: &Slice) -> bool {
        let next = self.cuts.partition_point(|&cut| cut <= slice.offset);
        self.cuts.get(next).is_some_and(|&cut| cut < slice.end())
    }

    fn is_indivisible(&self, slice: &Slice, cluster: &[Slice]) -> bool {
        let inside = |edge: u32| slice.offset < edge && edge < slice.end();
        !self.is_cut(slice) && !cluster.iter().any(|other| inside(other.offset) || inside(other.end()))
    }

    /// Whether the cluster's first slice holds all the others, and is the cheaper way to keep them.
    fn prefers_container(&self, cluster: &[Slice]) -> bool {
        let [wide, narrow @ ..] = cluster else { return false };
        if self.is_cut(wide) || narrow.iter().any(|slice| slice.end() > wide.end()) {
            return false;
        }
        let Some(narrowest) = narrow.iter().map(|slice| slice.ty.size()).min() else { return true };
        // Value numbering shares and hoists the extractions from a register that only changes whole.
        if self.copies_in == 0.0 && narrow.iter().all(|slice| slice.stores == 0.0) {
            return true;
        }
        let extract = cost::EXTRACT;
        let insert = cost::insertion(wide.ty);
        let pack = cost::packing(wide.ty);
        let joints = (wide.ty.size() / narrowest - 1).min(narrow.len() as u32) as f32;
        let split = joints * (wide.loads * pack + wide.stores * extract);
        let reach_in = |slice: &Slice| {
            slice.stores * insert + if slice.offset > wide.offset { slice.loads * extract } else { 0.0 }
        };
        narrow.iter().map(reach_in).sum::<f32>() + self.copies_in * joints * pack < split
    }
}
