//! The buffer that a target writes its instructions to.
//!
//! References to labels are written at their smallest size. [`Assembler::relax`] then grows those that do not reach,
//! and gives a map from the offsets noted so far to the final ones.

use jit_ee::{AllocFlags, RelocKind};
use rustc_hash::FxHashMap;

use super::Method;
use super::tracker::Tracker;
use crate::backend::code::{Code, Constant, Label, VReg};
use crate::backend::frame::Frame;
use crate::backend::isa::Isa;
use crate::backend::output::{Relocation, RelocationTarget};
use crate::backend::registers::Reg;
use crate::backend::runtime::Runtime;
use crate::ir::{Table, Type};
use crate::target::Target;

pub(super) const UNBOUND: u32 = u32::MAX;
/// A jump table holds offsets from the start of the method.
const TABLE_ENTRY_BYTES: usize = 4;

struct Reference {
    at: u32,
    label: Label,
    kind: u32,
    /// As written, and after relaxation.
    reserved: u8,
    size: u8,
    /// The growth of all references before it.
    shift: u32,
}

#[derive(Clone, Copy)]
struct Binding {
    offset: u32,
    references_before: u32,
}

impl Binding {
    const UNBOUND: Self = Self { offset: UNBOUND, references_before: UNBOUND };
}

pub struct Assembler<'a> {
    pub bytes: Vec<u8>,
    pub target: Target,
    pub frame: &'a Frame,
    pub runtime: &'a dyn Runtime,
    /// In a funclet, only the frame pointer reaches the frame.
    pub in_funclet: bool,
    /// Bound at the start of the method.
    pub start: Label,
    /// The offset at which the condition flags say whether a register of this size is zero. A label ends that.
    pub flags_from: (u32, Reg, u32),
    /// The end of the last instruction, if the target may still merge the next one into it. A label ends that.
    pub joinable: u32,
    /// Where the epilogs start, for a target whose unwind info lists them.
    pub epilogs: Vec<u32>,
    pub(super) method: Method<'a>,
    pub(super) gc: Tracker,
    pub(super) data: Vec<u8>,
    pub(super) alignment: AllocFlags,
    pub(super) relocations: Vec<Relocation>,
    labels: Table<Label, Binding>,
    references: Vec<Reference>,
    literals: FxHashMap<Vec<u8>, u32>,
    table_entries: Vec<(usize, Label)>,
}

/// From offsets before relaxation to offsets after.
#[derive(Default)]
pub struct OffsetMap {
    /// For each reference that grew, its offset and the growth up to and with it.
    grown: Vec<(u32, u32)>,
}

impl OffsetMap {
    #[inline]
    pub fn apply(&self, offset: u32) -> u32 {
        let before = self.grown.partition_point(|&(at, _)| at < offset);
        offset + before.checked_sub(1).map_or(0, |last| self.grown[last].1)
    }

    /// The same for offsets in ascending order.
    #[inline]
    pub fn apply_to_all<'o>(&self, offsets: impl Iterator<Item = &'o mut u32>) {
        if self.grown.is_empty() {
            return;
        }
        let (mut rest, mut growth) = (&self.grown[..], 0);
        offsets.for_each(|offset| {
            while let [(at, up_to_it), later @ ..] = rest
                && at < offset
            {
                (growth, rest) = (*up_to_it, later);
            }
            *offset += growth;
        });
    }
}

impl<'a> Assembler<'a> {
    #[inline(always)]
    pub(super) fn new(method: Method<'a>, target: Target, runtime: &'a dyn Runtime, gc: Tracker) -> Self {
        let code = method.code;
        let mut labels = Table::filled(Binding::UNBOUND, code.nodes.len() + code.throws.len() + 1);
        let start = code.throw_label(code.throws.len());
        labels[start] = Binding { offset: 0, references_before: 0 };
        Self {
            bytes: Vec::with_capacity(code.insts.len() * 12 + 64),
            target,
            frame: method.frame,
            runtime,
            in_funclet: false,
            start,
            flags_from: (UNBOUND, Reg::NONE, 0),
            joinable: UNBOUND,
            epilogs: Vec::new(),
            method,
            gc,
            data: Vec::new(),
            alignment: AllocFlags::empty(),
            relocations: Vec::with_capacity(code.insts.len() / 2),
            labels,
            references: Vec::with_capacity(code.edges.len() + 8 * code.throws.len()),
            literals: FxHashMap::default(),
            table_entries: Vec::new(),
        }
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    pub fn code(&self) -> &'a Code {
        self.method.code
    }

    /// Notes that the instruction just written is a call at which the collector may look at the frame.
    #[inline]
    pub fn returned(&mut self) {
        self.gc.returned(self.offset());
    }

    /// The frame offset of an operand that has no register.
    #[inline]
    pub fn slot(&self, vreg: VReg) -> i32 {
        self.frame.slots[self.method.allocation.variables[vreg].slot]
    }

    /// The type and value of a virtual register that is a constant.
    #[inline]
    pub fn constant(&self, vreg: VReg) -> (Type, Constant) {
        let code = self.method.code;
        (code.vregs[vreg].ty, code.constant(vreg).expect("the operand is a constant"))
    }

    /// Puts a constant among the read-only data.
    pub fn literal(&mut self, ty: Type, constant: Constant) -> RelocationTarget {
        let size = ty.size() as usize;
        let bytes = match constant {
            Constant::Bits(bits) | Constant::Near(bits) => bits.to_le_bytes().into_iter().cycle().take(size).collect(),
            Constant::Vector(index) => self.method.code.vectors[index as usize][..size].to_vec(),
            Constant::Local(..) => unreachable!("the address of a local is not known yet"),
        };
        self.alignment |= match ty {
            Type::V128 => AllocFlags::DATA_ALIGN_16,
            Type::V256 => AllocFlags::DATA_ALIGN_32,
            Type::V512 => AllocFlags::DATA_ALIGN_64,
            _ => AllocFlags::empty(),
        };
        let data = &mut self.data;
        RelocationTarget::Data(*self.literals.entry(bytes).or_insert_with_key(|bytes| {
            data.resize(data.len().next_multiple_of(size), 0);
            data.extend_from_slice(bytes);
            (data.len() - size) as u32
        }))
    }

    /// Puts the labels' 32-bit offsets from [`Self::start`] among the read-only data.
    pub fn jump_table(&mut self, labels: &[Label]) -> RelocationTarget {
        let start = self.data.len().next_multiple_of(TABLE_ENTRY_BYTES);
        self.data.resize(start + labels.len() * TABLE_ENTRY_BYTES, 0);
        self.table_entries.extend((start..).step_by(TABLE_ENTRY_BYTES).zip(labels.iter().copied()));
        RelocationTarget::Data(start as u32)
    }

    #[inline]
    pub fn relocate(&mut self, offset: u32, target: RelocationTarget, kind: RelocKind, delta: i8) {
        self.relocations.push(Relocation { offset, target, kind, delta });
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(Binding::UNBOUND)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        (self.flags_from.0, self.joinable) = (UNBOUND, UNBOUND);
        self.labels[label] = Binding { offset: self.offset(), references_before: self.references.len() as u32 };
    }

    /// Leaves room for an instruction that refers to a label, which [`Isa::write_reference`] fills in later.
    #[inline(always)]
    pub fn reference(&mut self, kind: u32, label: Label, smallest: u8) {
        self.references.push(Reference {
            at: self.offset(),
            label,
            kind,
            reserved: smallest,
            size: smallest,
            shift: 0,
        });
        self.bytes.extend(std::iter::repeat_n(0, smallest.into()));
    }

    #[inline]
    pub(super) fn relax<T: Isa>(&mut self) -> OffsetMap {
        if self.references.is_empty() { OffsetMap::default() } else { self.resolve_references::<T>() }
    }

    fn resolve_references<T: Isa>(&mut self) -> OffsetMap {
        // Stands for the end of the code, so that every label has a reference after it.
        self.references.push(Reference { at: 0, label: self.start, kind: 0, reserved: 0, size: 0, shift: 0 });
        let (labels, references, mut map) = (&*self.labels, &mut self.references[..], OffsetMap::default());
        let count = references.len() - 1;
        let label_offset = |label: Label, references: &[Reference]| {
            let Binding { offset, references_before } = labels[label.0 as usize];
            offset + references.get(references_before as usize).expect("every label is bound").shift
        };
        // Whatever fits is written at once, which in most methods is the end of it.
        let mut grows = false;
        for reference in &mut references[..count] {
            let offset = labels[reference.label.0 as usize].offset;
            assert!(offset != UNBOUND, "{:?} is never bound", reference.label);
            let distance = offset.wrapping_sub(reference.at) as i32;
            reference.size = T::reference_size(reference.kind, distance).max(reference.reserved);
            grows |= reference.size > reference.reserved;
            if !grows {
                let bytes = &mut self.bytes[reference.at as usize..][..reference.size.into()];
                T::write_reference(reference.kind, distance, bytes);
            }
        }
        if grows {
            let distance = |index: usize, references: &[Reference]| {
                let Reference { at, label, shift, .. } = references[index];
                label_offset(label, references).wrapping_sub(at + shift) as i32
            };
            while std::mem::take(&mut grows) {
                let mut growth = 0;
                for reference in &mut *references {
                    reference.shift = growth;
                    growth += u32::from(reference.size - reference.reserved);
                }
                for index in 0..count {
                    let size = T::reference_size(references[index].kind, distance(index, references));
                    if size > references[index].size {
                        (references[index].size, grows) = (size, true);
                    }
                }
            }
            map = make_room(&mut self.bytes, references);
            for (index, &Reference { at, kind, size, shift, .. }) in references[..count].iter().enumerate() {
                T::write_reference(
                    kind,
                    distance(index, references),
                    &mut self.bytes[(at + shift) as usize..][..size.into()],
                );
            }
        }
        for &(at, label) in &self.table_entries {
            self.data[at..][..TABLE_ENTRY_BYTES].copy_from_slice(&label_offset(label, references).to_le_bytes());
        }
        map
    }
}

/// Moves the code apart where references grew.
fn make_room(bytes: &mut Vec<u8>, references: &[Reference]) -> OffsetMap {
    let (mut unmoved, mut grown) = (bytes.len(), Vec::with_capacity(references.len()));
    bytes.resize(unmoved + references.last().map_or(0, |end| end.shift as usize), 0);
    for reference in references.iter().rev().filter(|reference| reference.size > reference.reserved) {
        let after = reference.at as usize + usize::from(reference.reserved);
        let growth = reference.shift + u32::from(reference.size - reference.reserved);
        bytes.copy_within(after..unmoved, after + growth as usize);
        unmoved = reference.at as usize;
        grown.push((reference.at, growth));
    }
    grown.reverse();
    OffsetMap { grown }
}
