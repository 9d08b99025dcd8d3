//! RyuJIT's old promotion: by declared fields, at most four, all or nothing, with no weighing of profit.

use super::uses::{CandidateId, Field, Use, Uses, overlapping};
use crate::analysis::accesses::AccessKind;
use crate::analysis::bytes::Grid;
use crate::ir::{Exit, Function, Layout, LayoutNode, LocalData, LocalFlags, Op, Type};

const MOST_FIELDS: usize = 4;

pub type Fields = Vec<Field>;

pub enum Verdict {
    /// The fields become variables.
    Independent(Fields),
    /// The fields count as promoted, but stay in their parent's memory for this reason.
    Dependent(&'static str),
    Refused(&'static str),
}

pub fn judge(function: &Function, uses: &Uses, id: CandidateId) -> Verdict {
    let candidate = &uses.candidates[id];
    let data = &function.locals[candidate.local];
    let fields = match declared_fields(function, data) {
        Ok(fields) => fields,
        Err(reason) => return Verdict::Refused(reason),
    };
    let all = candidate.uses.iter().map(|&id| &uses.all[id]);
    if let Some(reason) = refusal(function, data, &fields, all.clone()) {
        return Verdict::Refused(reason);
    }
    let dependence = candidate.refusal.or_else(|| all.clone().find_map(|it| dependence(data, &fields, it)));
    dependence.map_or(Verdict::Independent(fields), Verdict::Dependent)
}

/// The fields of a local whose type qualifies, or why it does not.
pub fn declared_fields(function: &Function, data: &LocalData) -> Result<Fields, &'static str> {
    let layout = &function.layouts[data.layout.ok_or("it is no struct")?];
    let root = layout.nodes.first().ok_or("its fields are unknown")?;
    if layout.overlapping_fields || layout.indexable_fields {
        return Err("it has overlapping or indexable fields");
    }
    if root.significant_padding {
        return Err("it has significant padding");
    }
    let mut fields = Fields::with_capacity(MOST_FIELDS);
    for (index, node) in layout.nodes.iter().enumerate().filter(|(_, node)| node.parent == Some(0)) {
        if fields.len() == MOST_FIELDS {
            return Err("it has more than four fields");
        }
        let ty = primitive_type(layout, index, node).ok_or("it has a nested struct")?;
        if !ty.is_vector() && !node.offset.is_multiple_of(ty.size()) {
            return Err("it has a misaligned field");
        }
        let bytes = Grid::new(data.size).touching(node.offset..node.offset + node.size);
        fields.push(Field { offset: node.offset, ty, bytes, promoted: true });
    }
    fields.sort_unstable_by_key(|field| field.offset);
    if fields.is_empty() { Err("it has no fields") } else { Ok(fields) }
}

/// The type of a field that is a primitive or a vector, or a struct that exactly wraps one primitive.
fn primitive_type(layout: &Layout, index: usize, node: &LayoutNode) -> Option<Type> {
    if node.ty != Type::Void {
        return (node.ty.size() == node.size).then_some(node.ty);
    }
    let mut inner = layout.nodes.iter().filter(|inner| inner.parent == Some(index as u32));
    let only = inner.next().filter(|_| inner.next().is_none())?;
    (only.ty != Type::Void && only.size == node.size && only.size <= Type::POINTER_SIZE).then_some(only.ty)
}

fn refusal<'a>(
    function: &Function,
    data: &LocalData,
    fields: &[Field],
    mut uses: impl Iterator<Item = &'a Use> + Clone,
) -> Option<&'static str> {
    if data.flags.contains(LocalFlags::PARAMETER) && data.incoming.is_some() && fields.len() > 1 {
        return Some("it is a stack parameter with several fields");
    }
    let is_field_access = |it: &Use| !it.piece && it.access.size < data.size;
    if fields.len() == MOST_FIELDS && !uses.clone().any(is_field_access) {
        return Some("it has four fields and no access to one");
    }
    // Arguments are packed from any fields, but parameters, call results and returns need a register for each field.
    let is_tied_to_register = |it: &Use| match it.access.kind {
        AccessKind::Store(_) => {
            matches!(function[function[it.inst].arg(0)].op, Op::Param(_)) || data.size > Type::POINTER_SIZE
        }
        _ => {
            let block = &function.blocks[it.block];
            block.exit == Exit::Return && block.operands.len() > 1 && block.operands.contains(&it.inst)
        }
    };
    uses.any(|it| it.piece && !fills_register(fields, it) && is_tied_to_register(it))
        .then_some("its fields do not match its registers")
}

/// Whether a piece holds just one field, or part of a lone vector.
fn fills_register(fields: &[Field], piece: &Use) -> bool {
    match fields[overlapping(fields, &piece.range())] {
        [field] => field.offset == piece.access.offset || field.ty.is_vector() && fields.len() == 1,
        _ => false,
    }
}

/// Why a use needs the parent in memory, if it does.
fn dependence(data: &LocalData, fields: &[Field], it: &Use) -> Option<&'static str> {
    let is_one_field = matches!(fields[overlapping(fields, &it.range())], [field] if field.range() == it.range());
    match it.access.kind {
        AccessKind::ReturnBuffer(_) => Some("it is a return buffer"),
        AccessKind::StructCopy(_) => Some("it is passed by reference"),
        _ if it.through_memory => Some("an option sends it through memory"),
        _ if is_one_field => None,
        AccessKind::Load(_) if it.piece => None,
        AccessKind::Store(_) if it.piece => (!fills_register(fields, it)).then_some("a register holds several fields"),
        AccessKind::Load(_) | AccessKind::Store(_) => Some("it is accessed as raw bytes"),
        _ => (it.access.size < data.size).then_some("part of it is accessed as a block"),
    }
}

/// The one field of a struct that RyuJIT leaves unpromoted but still keeps in a register: one that fits, and that is
/// only ever moved whole.
pub fn whole_register(function: &Function, uses: &Uses, id: CandidateId) -> Option<Field> {
    let candidate = &uses.candidates[id];
    let data = &function.locals[candidate.local];
    let mut ty = function.layouts[data.layout?].gc_slot_at(0).filter(|_| data.size == Type::POINTER_SIZE);
    for it in candidate.uses.iter().map(|&id| &uses.all[id]) {
        if it.access.size != data.size || it.through_memory {
            return None;
        }
        if let AccessKind::Load(accessed) | AccessKind::Store(accessed) = it.access.kind {
            ty = Some(accessed);
        }
    }
    Some(candidate.field(0, ty.or(Type::integer_of_size(data.size))?)).filter(|_| candidate.refusal.is_none())
}
