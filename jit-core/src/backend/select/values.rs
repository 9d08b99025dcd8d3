//! What the selector knows about values: which are in registers, and which a user may fold.

use jit_ee::Helper;

use super::{Selector, ValueInfo};
use crate::analysis::BitSet;
use crate::backend::code::{Address, Base, Constant, Label, Node, Origin, ThrowSite, VReg, VRegData};
use crate::backend::isa::Isa;
use crate::error::Result;
use crate::ir::fold::NULL_PAGE_BYTES;
use crate::ir::{BinaryOp, Conversion, Flags, Inst, Local, Op, Position, Table, Throw, Type, Value};

pub const THROW_HELPERS: [Helper; 4] = [Helper::RNGCHKFAIL, Helper::OVERFLOW, Helper::THROWDIVZERO, Helper::FAIL_FAST];
/// A load is not folded into a user that has more instructions than this between them.
const FURTHEST_FOLD: usize = 32;

impl<'a, T: Isa> Selector<'a, T> {
    /// Asks for a value in a register. For a truncation it is the wider value's, as `I32` operations ignore upper bits.
    #[inline(always)]
    pub fn reg(&mut self, value: Value) -> VReg {
        match self.values[value].vreg {
            VReg::NONE => self.first_request(value),
            vreg => vreg,
        }
    }

    #[inline(never)]
    fn first_request(&mut self, value: Value) -> VReg {
        let inst = &self.function[value];
        let info = &mut self.values[value];
        // The other cases are tail calls, so that the common path saves no registers.
        if info.home == Node::NONE || matches!(inst.op, Op::Convert(_)) || self.code.vregs.is_full() {
            return if inst.is_floating() { self.rematerialized(value, inst) } else { self.any_request(value, inst) };
        }
        info.vreg = self.code.vregs.push(VRegData { ty: inst.ty, home: info.home, origin: Origin::Defined });
        info.vreg
    }

    #[inline(never)]
    fn any_request(&mut self, value: Value, inst: &Inst) -> VReg {
        if matches!(inst.op, Op::Convert(Conversion::Truncate)) && self.function[inst.arg(0)].ty == Type::I64 {
            return self.reg(inst.arg(0));
        }
        let home = self.values[self.function.definition(value)].home;
        self.values[value].vreg = self.code.vregs.push(VRegData { ty: inst.ty, home, origin: Origin::Defined });
        self.values[value].vreg
    }

    #[inline(never)]
    fn rematerialized(&mut self, value: Value, inst: &Inst) -> VReg {
        let earlier = VReg(self.values[value].position);
        if earlier != VReg::NONE && earlier >= self.first_vreg {
            return earlier;
        }
        let vreg = match inst.op {
            Op::Int(bits) => self.int(inst.ty, bits),
            Op::Float(bits) => self.constant(inst.ty, Constant::Bits(bits)),
            Op::Address(address) => self.runtime_address(address),
            Op::LocalAddress { local, offset } => {
                self.mention(local);
                self.constant(Type::I64, Constant::Local(local, offset))
            }
            Op::Vector(id) => {
                self.code.needs.wide_vectors |= matches!(inst.ty, Type::V256 | Type::V512);
                self.vector(inst.ty, &self.function.vectors[id])
            }
            _ => unreachable!("{inst:?} does not float"),
        };
        self.values[value].position = vreg.0;
        vreg
    }

    /// A new virtual register, for use in the current block only.
    #[inline]
    pub fn temp(&mut self, ty: Type) -> VReg {
        self.code.vregs.push(VRegData { ty, home: self.node, origin: Origin::Defined })
    }

    /// A virtual register that stands for a constant, for use in the current block only.
    #[inline]
    pub fn constant(&mut self, ty: Type, constant: Constant) -> VReg {
        self.code.vregs.push(VRegData { ty, home: self.node, origin: Origin::Constant(constant) })
    }

    #[inline]
    pub fn int(&mut self, ty: Type, value: i64) -> VReg {
        self.constant(ty, Constant::Bits(value as u64))
    }

    /// A zero for a general register, shared within the block.
    pub fn zero(&mut self) -> VReg {
        if self.zero.0 != self.node {
            self.zero = (self.node, self.int(Type::I64, 0));
        }
        self.zero.1
    }

    /// The mask with every lane set, shared within the block.
    pub fn all_lanes(&mut self) -> VReg {
        if self.all_lanes.0 != self.node {
            self.all_lanes = (self.node, self.int(Type::Mask, -1));
        }
        self.all_lanes.1
    }

    pub fn vector(&mut self, ty: Type, bytes: &[u8; 64]) -> VReg {
        let (words, _) = bytes[..ty.size() as usize].as_chunks::<8>();
        if words.iter().all(|word| *word == words[0]) {
            return self.constant(ty, Constant::Bits(u64::from_le_bytes(words[0])));
        }
        self.code.vectors.push(*bytes);
        self.constant(ty, Constant::Vector(self.code.vectors.len() as u32 - 1))
    }

    pub fn runtime_address(&mut self, address: u64) -> VReg {
        let near = self.runtime.is_near(address);
        self.constant(Type::I64, if near { Constant::Near(address) } else { Constant::Bits(address) })
    }

    /// Whether a user that was selected earlier, and so comes later, needs the value in a register.
    #[inline]
    pub fn is_wanted(&self, value: Value) -> bool {
        self.values[value].vreg != VReg::NONE
    }

    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.values[value].uses == 1
    }

    /// Whether the current block defines it.
    #[inline]
    pub fn is_here(&self, value: Value) -> bool {
        self.values[value].home == self.node
    }

    /// The definition of a value, if only its user needs it and it is in the same block. If that instruction has no
    /// effect and reads no memory, the user may do its work.
    #[inline]
    pub fn single_use(&self, value: Value) -> Option<&'a Inst> {
        // A comparison can be selected twice, for a branch and for its result, and the first may have asked for the value.
        (self.has_one_use(value) && self.is_here(value) && !self.is_wanted(value)).then(|| &self.function[value])
    }

    /// The type that a value is loaded as, if the current instruction may do that load itself. Whatever lies between the
    /// two must have one use too.
    #[inline]
    pub fn foldable_load(&self, value: Value) -> Option<Type> {
        let inst = &self.function[value];
        let (Op::Load { ty, .. } | Op::LoadLocal { ty, .. }) = inst.op else { return None };
        let info = &self.values[value];
        let is_single_use = info.uses == 1 && info.vreg == VReg::NONE && info.home == self.node;
        let next = info.position as usize + 1;
        (is_single_use && !inst.flags.contains(Flags::VOLATILE) && (next == self.position || self.may_pass(inst, next)))
            .then_some(ty)
    }

    /// Whether an earlier load may be done after the instructions from `first` up to the current one.
    #[inline(never)]
    fn may_pass(&self, load: &Inst, first: usize) -> bool {
        let stops_loads = |inst: &Inst| match inst.op {
            // It may rely on the earlier load's null check, and would not fault the same way in its place.
            Op::Load { offset, .. } => {
                let is_computed = matches!(self.function[inst.arg(0)].op, Op::Index { .. } | Op::Binary(_));
                inst.flags.contains(Flags::VOLATILE) || load.may_throw() && (offset >= NULL_PAGE_BYTES || is_computed)
            }
            _ => inst.has_effect(),
        };
        let between = &self.insts[first..self.position];
        between.len() <= FURTHEST_FOLD && !between.iter().any(|&value| stops_loads(&self.function[value]))
    }

    /// Folds a [`Self::foldable_load`] into the current instruction, and returns its address.
    #[inline]
    pub fn fold_load(&mut self, value: Value) -> Address {
        self.absorb(value);
        self.address_of_access(&self.function[value])
    }

    /// Says that the current instruction does the work of `value` too. If that can throw, a stack trace shows its line.
    #[inline]
    pub fn absorb(&mut self, value: Value) {
        let inst = &self.function[value];
        if inst.may_throw() {
            self.take_source(value, inst);
        }
        self.values[value].uses = ValueInfo::ABSORBED;
    }

    /// The address that a load or store accesses.
    #[inline(always)]
    pub fn address_of_access(&mut self, inst: &Inst) -> Address {
        match inst.op {
            Op::LoadLocal { local, offset, .. } | Op::StoreLocal { local, offset, .. } => self.local(local, offset),
            Op::Load { offset, .. } | Op::Store { offset, .. } => T::address(self, inst.arg(0), offset),
            _ => unreachable!("{inst:?} is no load or store"),
        }
    }

    #[inline]
    pub fn local(&mut self, local: Local, offset: i32) -> Address {
        self.mention(local);
        Address::new(Base::Local(local), offset)
    }

    #[inline]
    pub fn mention(&mut self, local: Local) {
        if self.local_accesses == 0 {
            self.start_noting_locals();
        }
        self.code.used_locals[local] = true;
        self.local_accesses += 1;
    }

    #[cold]
    fn start_noting_locals(&mut self) {
        self.code.used_locals = Table::filled(false, self.function.locals.len());
    }

    /// Whether the upper half of an `I32`'s register is zero. Targets see to it that every operation of 32 bits clears it.
    pub fn is_zero_extended(&mut self, value: Value) -> bool {
        if self.dirty.is_none() && matches!(self.function[value].op, Op::BlockParam) {
            self.dirty = Some(self.dirty_params());
        }
        self.is_clean(value, self.dirty.as_ref())
    }

    #[inline(never)]
    fn dirty_params(&self) -> BitSet<Value> {
        let mut dirty = BitSet::new(self.values.len());
        let mut repeat = true;
        while std::mem::take(&mut repeat) {
            for edge in self.code.edges.iter().filter(|edge| !edge.args.is_empty()) {
                let params = &self.listed[self.code.nodes[edge.to].params.range()];
                for (&param, &arg) in params.iter().zip(&self.listed[edge.args.range()]) {
                    if self.function[param].ty == Type::I32 && !self.is_clean(arg, Some(&dirty)) {
                        repeat |= dirty.insert(param) && edge.to <= edge.from;
                    }
                }
            }
        }
        dirty
    }

    #[inline]
    fn is_clean(&self, value: Value, dirty: Option<&BitSet<Value>>) -> bool {
        match self.function[value].op {
            Op::BlockParam => dirty.is_some_and(|dirty| !dirty.contains(value)),
            Op::Convert(conversion) => !matches!(conversion, Conversion::Truncate | Conversion::Retype),
            Op::Binary(
                BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UShr | BinaryOp::RotateLeft | BinaryOp::RotateRight,
            ) => self.function.as_int(self.function[value].arg(1)).is_some_and(|count| count % 32 != 0),
            Op::Int(_) | Op::Load { .. } | Op::LoadLocal { .. } | Op::Binary(_) | Op::Checked { .. } => true,
            Op::Compare(_) | Op::Select => true,
            _ => false,
        }
    }

    /// The label of the block that throws for the current instruction. Optimised code shares it throughout a region,
    /// which saves space but loses the line.
    pub fn throw_label(&mut self, throw: Throw) -> Result<Label> {
        let region = self.code.nodes[self.node].region;
        let source = self.function.source.outermost(self.function.source.of(self.insts[self.position]));
        self.throw_sites.resize(self.function.regions.len(), [None; THROW_HELPERS.len()]);
        let latest = &mut self.throw_sites[region][throw as usize];
        let entry = match latest.map(|index| (index, &mut self.code.throws[index as usize])) {
            Some((index, site)) if self.optimize || site.source == source => {
                site.source = if site.source == source { source } else { Position::UNKNOWN };
                return Ok(self.code.throw_label(index as usize));
            }
            Some((_, site)) => site.entry,
            None => self.runtime.helper(THROW_HELPERS[throw as usize])?,
        };
        let index = self.code.throws.len();
        *latest = Some(index as u32);
        self.code.throws.push(ThrowSite { region, entry, source });
        self.code.needs.calls = true;
        Ok(self.code.throw_label(index))
    }
}
