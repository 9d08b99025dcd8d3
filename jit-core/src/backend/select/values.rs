//! What the selector knows about values: which are in registers, and which a user may fold.

use jit_ee::Helper;

use super::Selector;
use crate::backend::code::{Address, Base, Constant, Label, Origin, ThrowSite, VReg, VRegData};
use crate::backend::isa::Isa;
use crate::error::Result;
use crate::ir::{BinaryOp, Conversion, Flags, Inst, Local, Op, Throw, Type, Value};

pub const THROW_HELPERS: [Helper; 3] = [Helper::RNGCHKFAIL, Helper::OVERFLOW, Helper::THROWDIVZERO];

impl<'a, T: Isa> Selector<'a, T> {
    /// Asks for a value in a register. For a truncation it is the wider value's, as `I32` operations ignore upper bits.
    #[inline(always)]
    pub fn reg(&mut self, value: Value) -> VReg {
        match self.values[value].vreg {
            VReg::NONE => self.first_request(value),
            vreg => vreg,
        }
    }

    fn first_request(&mut self, value: Value) -> VReg {
        let inst = &self.function[value];
        if inst.is_floating() {
            return self.floating(value, inst);
        }
        if matches!(inst.op, Op::Convert(Conversion::Truncate)) && self.function[inst.arg(0)].ty == Type::I64 {
            return self.reg(inst.arg(0));
        }
        self.values[value].vreg = self.temp(inst.ty);
        self.values[value].vreg
    }

    #[inline(never)]
    fn floating(&mut self, value: Value, inst: &Inst) -> VReg {
        let earlier = VReg(self.values[value].epoch);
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
        self.values[value].epoch = vreg.0;
        vreg
    }

    #[inline]
    pub fn temp(&mut self, ty: Type) -> VReg {
        self.code.vregs.push(VRegData { ty, origin: Origin::Defined })
    }

    /// Good for the current block only.
    #[inline]
    pub fn constant(&mut self, ty: Type, constant: Constant) -> VReg {
        self.code.vregs.push(VRegData { ty, origin: Origin::Constant(constant) })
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

    /// Whether an instruction of the current block defines it.
    #[inline]
    pub fn is_here(&self, value: Value) -> bool {
        let epoch = self.values[value].epoch;
        epoch >= self.epochs[self.node.0 as usize] && epoch != u32::MAX && !self.function[value].is_floating()
    }

    /// The definition of a value, if only its user needs it and it is in the same block. If that instruction has no
    /// effect and reads no memory, the user may do its work.
    #[inline]
    pub fn sole(&self, value: Value) -> Option<&'a Inst> {
        // A comparison can be selected twice, for a branch and for its result, and the first may have asked for the value.
        (self.has_one_use(value) && self.is_here(value) && !self.is_wanted(value)).then(|| &self.function[value])
    }

    /// The type that a value is loaded as, if the current instruction may do that load itself. Whatever lies between the
    /// two must have one use too.
    #[inline]
    pub fn foldable_load(&self, value: Value) -> Option<Type> {
        let (inst, info) = (&self.function[value], &self.values[value]);
        let (Op::Load { ty, .. } | Op::LoadLocal { ty, .. }) = inst.op else { return None };
        let reached = info.epoch + u32::from(self.stops_loads(inst)) == self.epoch;
        (info.uses == 1
            && info.vreg == VReg::NONE
            && reached
            && !inst.flags.contains(Flags::VOLATILE)
            && self.is_here(value))
        .then_some(ty)
    }

    /// Takes over a [`Self::foldable_load`].
    #[inline]
    pub fn fold_load(&mut self, value: Value) -> Address {
        self.absorb(value);
        self.address_of_access(&self.function[value])
    }

    #[inline]
    pub fn absorb(&mut self, value: Value) {
        self.values[value].absorbed = true;
    }

    /// The address that a load or store accesses.
    #[inline]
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
        self.code.local_uses[local] += 1;
        self.local_accesses += 1;
    }

    /// Whether the upper half of an `I32`'s register is zero. Targets see to it that every operation of 32 bits clears it.
    pub fn is_zero_extended(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::BlockParam => !self.values[value].dirty,
            Op::Convert(conversion) => !matches!(conversion, Conversion::Truncate | Conversion::Retype),
            Op::Binary(
                BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UShr | BinaryOp::RotateLeft | BinaryOp::RotateRight,
            ) => self.function.as_int(self.function[value].arg(1)).is_some_and(|count| count % 32 != 0),
            Op::Int(_) | Op::Load { .. } | Op::LoadLocal { .. } | Op::Binary(_) | Op::Checked { .. } => true,
            Op::Compare(_) | Op::Select => true,
            _ => false,
        }
    }

    /// The label of the block that throws for the current region.
    pub fn throw_label(&mut self, throw: Throw) -> Result<Label> {
        let region = self.code.nodes[self.node].region;
        self.throw_labels.resize(self.function.regions.len(), [None; THROW_HELPERS.len()]);
        if let Some(label) = self.throw_labels[region][throw as usize] {
            return Ok(label);
        }
        let label = self.code.throw_label(self.code.throws.len());
        self.code.throws.push(ThrowSite { region, entry: self.runtime.helper(THROW_HELPERS[throw as usize])? });
        self.code.needs.calls = true;
        self.throw_labels[region][throw as usize] = Some(label);
        Ok(label)
    }
}
