//! Which accesses may touch the same memory.
//!
//! Memory is divided into a few dozen [`Areas`], so that all that a block or loop writes fits in one word. Two
//! [`Access`]es that share an area may still be told apart by their bases and offsets.

use std::ops::{BitOr, BitOrAssign};

use crate::ir::{Base, CallFlags, CallId, Flags, Function, Index, Inst, Local, LocalFlags, Op, Type, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Areas(u64);

impl Areas {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);
    /// The lowest 32 bits are the fields of objects, by their offset in units of `FIELD_BYTES`, wrapping round.
    const FIELD_BYTES: i32 = 4;
    /// Elements of 1, 2, 4, 8 and any other number of bytes.
    const FIRST_ELEMENT: u32 = 32;
    const ELEMENTS: Self = Self(0b11111 << Self::FIRST_ELEMENT);
    const STATICS: Self = Self(1 << 37);
    const EXPOSED_LOCALS: Self = Self(1 << 38);
    /// The other locals share the remaining bits.
    const FIRST_LOCAL: u32 = 39;
    /// All that a pointer, a callee or another thread can reach.
    const SHARED: Self = Self((1 << Self::FIRST_LOCAL) - 1);

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn fields(offset: i32, size: u32) -> Self {
        let first = offset / Self::FIELD_BYTES;
        let last = offset.saturating_add_unsigned(size.max(1) - 1) / Self::FIELD_BYTES;
        let run = u32::MAX >> (u32::BITS - 1).saturating_sub((last - first) as u32);
        Self(run.rotate_left(first as u32).into())
    }

    fn elements(scale: u32) -> Self {
        let kind = if matches!(scale, 1 | 2 | 4 | 8) { scale.trailing_zeros() } else { 4 };
        Self(1 << (Self::FIRST_ELEMENT + kind))
    }

    fn local(function: &Function, local: Local) -> Self {
        if function.locals[local].flags.intersects(LocalFlags::EXPOSED | LocalFlags::RESIDENT) {
            return Self::EXPOSED_LOCALS;
        }
        Self(1 << (Self::FIRST_LOCAL + local.index() as u32 % (u64::BITS - Self::FIRST_LOCAL)))
    }

    #[inline]
    pub fn written_by_call(function: &Function, inst: &Inst, call: CallId) -> Self {
        let mut areas =
            if function.calls[call].flags.contains(CallFlags::NO_WRITES) { Self::NONE } else { Self::SHARED };
        function.for_each_arg(inst, |_, operand| {
            if let Op::LocalAddress { local, .. } = operand.op {
                areas |= Self::local(function, local);
            }
        });
        areas
    }

    /// What an instruction may change, or may let another thread's changes show in.
    #[inline]
    pub fn written_by(function: &Function, value: Value) -> Self {
        let inst = &function[value];
        let ordered = if inst.flags.contains(Flags::VOLATILE) { Self::SHARED } else { Self::NONE };
        match inst.op {
            Op::Load { .. } | Op::LoadLocal { .. } => ordered,
            Op::Call(call) => Self::written_by_call(function, inst, call),
            Op::NullCheck | Op::Check { .. } | Op::KeepAlive | Op::Binary(_) | Op::Compare(_) => Self::NONE,
            _ if inst.is_pure() || !inst.has_effect() => Self::NONE,
            _ => Self::stored_by(function, value) | ordered,
        }
    }

    #[inline(never)]
    fn stored_by(function: &Function, value: Value) -> Self {
        Access::of(function, value).map_or(Self::SHARED, |access| access.areas)
    }
}

impl BitOr for Areas {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Areas {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The bytes that a load reads, or that a store or block operation writes.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub base: Base,
    pub offset: i32,
    pub size: u32,
    /// The areas that the bytes lie in. It is empty if they never change.
    pub areas: Areas,
}

impl Access {
    #[inline(always)]
    pub fn of(function: &Function, value: Value) -> Option<Self> {
        let inst = &function[value];
        let through = |offset: i32| function.place(inst.arg(0), offset, Flags::empty());
        let (place, size) = match inst.op {
            Op::LoadLocal { local, offset, ty } | Op::StoreLocal { local, offset, ty } => {
                (crate::ir::Place::local(local).at(offset), ty.size())
            }
            Op::Load { offset, ty } | Op::Store { offset, ty } => (through(offset), ty.size()),
            Op::Copy { layout, destination_offset: offset, .. } | Op::Zero { layout, offset } => {
                (through(offset), function.layouts[layout].size)
            }
            _ => return None,
        };
        let areas = match place.base {
            Base::Local(local) => Areas::local(function, local),
            Base::Address(_) if inst.flags.contains(Flags::INVARIANT) && inst.ty != Type::Void => Areas::NONE,
            Base::Address(address) => match function[address].op {
                _ if function[address].ty == Type::Ref && place.offset >= 0 => {
                    let unless_field = Areas::ELEMENTS | Areas::STATICS;
                    Areas::fields(place.offset, size)
                        | if inst.flags.contains(Flags::FIELD) { Areas::NONE } else { unless_field }
                }
                Op::Index { scale, .. } if function[function[address].arg(0)].ty == Type::Ref => Areas::elements(scale),
                Op::Address(_) => Areas::STATICS,
                _ => Areas::SHARED,
            },
        };
        Some(Self { base: place.base, offset: place.offset, size, areas })
    }

    pub fn is_same(&self, function: &Function, other: &Self) -> bool {
        (self.offset, self.size) == (other.offset, other.size)
            && match (self.base, other.base) {
                (Base::Address(a), Base::Address(b)) => function.same_value(a, b),
                (a, b) => a == b,
            }
    }

    /// For accesses that share an area, whether they still cannot overlap.
    pub fn is_apart(&self, function: &Function, other: &Self) -> bool {
        let bases_differ_by = match (self.base, other.base) {
            (Base::Local(a), Base::Local(b)) if a != b => return true,
            (Base::Local(_), Base::Local(_)) => 0,
            (Base::Address(a), Base::Address(b)) => match (function[a].op, function[b].op) {
                (Op::Address(a), Op::Address(b)) => a.wrapping_sub(b) as i64,
                // Two objects are the same or do not overlap at all.
                _ if a == b || (function[a].ty, function[b].ty) == (Type::Ref, Type::Ref) => 0,
                _ => return false,
            },
            _ => return false,
        };
        let distance = bases_differ_by.wrapping_add(i64::from(self.offset) - i64::from(other.offset));
        distance >= other.size.into() || distance <= -i64::from(self.size)
    }
}
