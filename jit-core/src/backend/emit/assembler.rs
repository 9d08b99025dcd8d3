//! The buffer that a target writes its instructions to.

use jit_ee::{AllocFlags, RelocKind};
use rustc_hash::FxHashMap;

use super::Method;
use super::loops::SmallLoop;
use super::relax::{Binding, Fixup};
use super::tracker::Tracker;
use crate::backend::code::{Code, Constant, Label, VReg};
use crate::backend::frame::Frame;
use crate::backend::output::{Relocation, RelocationTarget};
use crate::backend::registers::Reg;
use crate::backend::runtime::Runtime;
use crate::ir::{Table, Type};
use crate::isa::Target;

pub(super) const UNBOUND: u32 = u32::MAX;
/// A jump table holds offsets from the start of the method.
pub(super) const TABLE_ENTRY_BYTES: usize = 4;

pub struct Assembler<'a> {
    pub bytes: Vec<u8>,
    pub target: Target,
    pub frame: &'a Frame,
    pub runtime: &'a dyn Runtime,
    /// In a funclet, only the frame pointer reaches the frame.
    pub in_funclet: bool,
    /// For a target that chooses between two base registers: the offsets in the frame below which it takes the stack
    /// pointer, and the frame pointer's own.
    pub bases: (i32, i32),
    /// The label of the start of the method.
    pub start: Label,
    /// For a peephole that drops tests: at this offset, the condition flags say whether this register, of this size, is
    /// zero. Binding a label resets it.
    pub flags_from: (u32, Reg, u32),
    /// For a peephole that pairs accesses: the end of the last instruction, if the next one may still be merged into
    /// it. Binding a label resets it.
    pub joinable: u32,
    /// Where the epilogs start, for a target whose unwind info lists them.
    pub epilogs: Vec<u32>,
    /// The label of [`crate::ir::Op::ReturnLabel`], and whether the next call returns to it.
    return_label: Option<Label>,
    pub awaits_return: bool,
    pub(super) method: Method<'a>,
    pub(super) gc: Tracker,
    pub(super) data: Vec<u8>,
    pub(super) alignment: AllocFlags,
    pub(super) relocations: Vec<Relocation>,
    pub(super) labels: Table<Label, Binding>,
    pub(super) fixups: Vec<Fixup>,
    pub(super) loops: Vec<SmallLoop>,
    literals: FxHashMap<Vec<u8>, u32>,
    pub(super) table_entries: Vec<(usize, Label)>,
}

impl<'a> Assembler<'a> {
    #[inline(always)]
    pub(super) fn new(method: Method<'a>, target: Target, runtime: &'a dyn Runtime, gc: Tracker) -> Self {
        let code = method.code;
        let mut labels = Table::filled(Binding::UNBOUND, code.nodes.len() + code.throws.len() + 1);
        let start = code.throw_label(code.throws.len());
        labels[start] = Binding { offset: 0, fixups_before: 0 };
        Self {
            bytes: Vec::with_capacity(code.insts.len() * 12 + 64),
            target,
            frame: method.frame,
            runtime,
            in_funclet: false,
            bases: (i32::MAX, 0),
            start,
            flags_from: (UNBOUND, Reg::NONE, 0),
            joinable: UNBOUND,
            epilogs: Vec::new(),
            return_label: None,
            awaits_return: false,
            method,
            gc,
            data: Vec::new(),
            alignment: AllocFlags::empty(),
            relocations: Vec::with_capacity(code.insts.len() / 2),
            labels,
            fixups: Vec::with_capacity(code.edges.len() + 8 * code.throws.len()),
            loops: Vec::new(),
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

    /// The frame offset of each stack cookie, and what the prolog must store there.
    #[inline]
    pub fn cookies(&self) -> impl Iterator<Item = (i32, u64)> + use<'a> {
        let frame = self.frame;
        let cookies = self.method.function.cookies;
        cookies.secret.into_iter().flat_map(move |secret| cookies.locals().map(move |it| (frame.locals[it], secret)))
    }

    /// Notes that the instruction just written is a call at which the collector may look at the frame.
    #[inline]
    pub fn returned(&mut self) {
        self.gc.returned(self.offset());
        if self.awaits_return {
            self.bind_return_label();
        }
    }

    /// Until its call is written, and if that has turned out to be dead, it stands for the start of the method.
    pub fn return_label(&mut self) -> Label {
        *self.return_label.get_or_insert_with(|| self.labels.push(self.labels[self.start]))
    }

    #[cold]
    fn bind_return_label(&mut self) {
        self.awaits_return = false;
        let label = self.return_label();
        self.bind(label);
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
        self.flags_from.0 = UNBOUND;
        self.joinable = UNBOUND;
        self.labels[label] = Binding { offset: self.offset(), fixups_before: self.fixups.len() as u32 };
    }

    /// Leaves room for an instruction that refers to a label, which [`Isa::write_fixup`] fills in later.
    #[inline(always)]
    pub fn fixup(&mut self, kind: u32, label: Label, smallest: u8) {
        self.fixups.push(Fixup {
            at: self.offset(),
            label,
            kind,
            reserved: smallest,
            size: smallest,
            target: Binding::UNBOUND,
        });
        self.bytes.extend(std::iter::repeat_n(0, smallest.into()));
    }
}
