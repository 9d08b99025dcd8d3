//! Which bytes of which locals an instruction reads or writes by name.

use crate::ir::{Flags, Function, Inst, LayoutId, Local, LocalFlags, Op, Role, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load(Type),
    Store(Type),
    CopyFrom(LayoutId),
    CopyTo(LayoutId),
    Zero(LayoutId),
    StackStruct(LayoutId),
    /// Reads the bytes, and leaves them undefined.
    StructCopy(LayoutId),
    ReturnBuffer(LayoutId),
}

impl AccessKind {
    /// Whether the access gives every one of its bytes a new value.
    pub fn defines(self) -> bool {
        matches!(self, Self::Store(_) | Self::CopyTo(_) | Self::Zero(_) | Self::ReturnBuffer(_))
    }

    pub fn modifies(self) -> bool {
        self.defines() || matches!(self, Self::StructCopy(_))
    }

    /// `None` for a load or store of one value.
    pub fn layout(self) -> Option<LayoutId> {
        match self {
            Self::Load(_) | Self::Store(_) => None,
            Self::CopyFrom(layout)
            | Self::CopyTo(layout)
            | Self::Zero(layout)
            | Self::StackStruct(layout)
            | Self::StructCopy(layout)
            | Self::ReturnBuffer(layout) => Some(layout),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub local: Local,
    /// Negative ones wrap around, and so lie past the end.
    pub offset: u32,
    pub size: u32,
    pub kind: AccessKind,
    /// Which operand is the local's address, unless this is a load or store.
    pub operand: u32,
}

impl Access {
    #[inline]
    pub fn end(&self) -> u32 {
        self.offset.saturating_add(self.size)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.local == other.local && self.offset < other.end() && other.offset < self.end()
    }

    /// Whether it takes for references just those of its bytes that the local holds references in.
    pub fn respects_references(&self, function: &Function) -> bool {
        let data = &function.locals[self.local];
        let scalar_slot = [(0, data.ty)];
        let slots = match data.layout {
            Some(layout) if self.kind.layout() == Some(layout) => return true,
            Some(layout) => &function.layouts[layout].gc_slots[..],
            None => &scalar_slot[..usize::from(data.ty.is_gc())],
        };
        let first = slots.partition_point(|slot| slot.0 + Type::POINTER_SIZE <= self.offset);
        let within = slots[first..].iter().take_while(|slot| slot.0 < self.end());
        let held = within.map(|&(offset, ty)| (offset.wrapping_sub(self.offset), ty));
        match (self.kind, self.kind.layout()) {
            (_, Some(layout)) => held.eq(function.layouts[layout].gc_slots.iter().copied()),
            (AccessKind::Load(ty) | AccessKind::Store(ty), _) if ty.is_gc() => held.eq([(0, ty)]),
            _ => held.count() == 0,
        }
    }
}

/// Whether only the instructions that name a local can touch it.
pub fn is_private(flags: LocalFlags) -> bool {
    !flags.intersects(LocalFlags::EXPOSED | LocalFlags::PINNED | LocalFlags::RESIDENT)
}

/// Whether the local is the business of the struct passes: private, and not simply a variable for SSA.
pub fn is_private_aggregate(flags: LocalFlags) -> bool {
    flags.contains(LocalFlags::SLICED) && is_private(flags)
}

/// Visits the accesses of one instruction, reads first.
#[inline(always)]
pub fn for_each_access(function: &Function, value: Value, mut visit: impl FnMut(Access)) {
    let inst = &function[value];
    let scalar =
        |local, offset: i32, ty: Type, kind| Access { local, offset: offset as u32, size: ty.size(), kind, operand: 0 };
    match inst.op {
        Op::LoadLocal { local, offset, ty } => visit(scalar(local, offset, ty, AccessKind::Load(ty))),
        Op::StoreLocal { local, offset, ty } => visit(scalar(local, offset, ty, AccessKind::Store(ty))),
        _ if is_block_operation(inst) => for_each_block_access(function, value, &mut visit),
        _ => {}
    }
}

/// Whether an instruction may reach into locals through their addresses without exposing them.
#[inline(always)]
pub fn is_block_operation(inst: &Inst) -> bool {
    matches!(inst.op, Op::Copy { .. } | Op::Zero { .. }) || inst.flags.contains(Flags::PASSES_STRUCTS)
}

/// A quick test: false if the instruction surely accesses no local that is `wanted`.
#[inline(always)]
pub fn may_access(inst: &Inst, wanted: impl FnOnce(Local) -> bool) -> bool {
    match inst.op {
        Op::LoadLocal { local, .. } | Op::StoreLocal { local, .. } => wanted(local),
        _ => is_block_operation(inst),
    }
}

fn for_each_block_access(function: &Function, value: Value, visit: &mut impl FnMut(Access)) {
    let args = function.args(value);
    let access = |operand: usize, extra: i32, kind: AccessKind| {
        let Op::LocalAddress { local, offset } = function[args[operand]].op else { return None };
        let size = function.layouts[kind.layout()?].size;
        Some(Access { local, offset: offset.wrapping_add(extra) as u32, size, kind, operand: operand as u32 })
    };
    let mut written = None;
    match function[value].op {
        Op::Copy { layout, destination_offset, source_offset } => {
            access(1, source_offset, AccessKind::CopyFrom(layout)).map(&mut *visit);
            written = access(0, destination_offset, AccessKind::CopyTo(layout));
        }
        Op::Zero { layout, offset } => written = access(0, offset, AccessKind::Zero(layout)),
        Op::Call(call) => {
            for (operand, argument) in function.calls[call].arguments.iter().enumerate() {
                match argument.role {
                    Role::Value => {}
                    Role::StackStruct(layout) => {
                        _ = access(operand, 0, AccessKind::StackStruct(layout)).map(&mut *visit)
                    }
                    Role::StructCopy(layout) => _ = access(operand, 0, AccessKind::StructCopy(layout)).map(&mut *visit),
                    Role::ReturnBuffer(layout) => written = access(operand, 0, AccessKind::ReturnBuffer(layout)),
                }
            }
        }
        _ => {}
    }
    written.map(visit);
}

/// Visits each local whose address an instruction uses as a plain value.
#[inline(always)]
pub fn for_each_escape(function: &Function, value: Value, mut visit: impl FnMut(Local)) {
    let inst = &function[value];
    if !is_block_operation(inst) {
        function.for_each_arg(inst, |_, operand| {
            if let Op::LocalAddress { local, .. } = operand.op {
                visit(local);
            }
        });
    } else if let Op::Call(call) = inst.op {
        for (operand, &arg) in function.args(value).iter().enumerate() {
            if let Op::LocalAddress { local, .. } = function[arg].op
                && function.calls[call].arguments.get(operand).is_none_or(|it| it.role == Role::Value)
            {
                visit(local);
            }
        }
    }
}

/// Whether an instruction, or whatever catches its exception, may touch memory through a pointer.
#[inline]
pub fn may_use_pointers(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let is_local = |operand: usize| matches!(function[inst.arg(operand)].op, Op::LocalAddress { .. });
    let accesses = match inst.op {
        Op::Load { .. } => !inst.flags.contains(Flags::INVARIANT),
        Op::Store { .. } | Op::Atomic { .. } | Op::Fence { .. } => true,
        Op::Copy { .. } => !is_local(0) || !is_local(1),
        Op::Zero { .. } => !is_local(0),
        _ => false,
    };
    accesses || inst.may_throw()
}
