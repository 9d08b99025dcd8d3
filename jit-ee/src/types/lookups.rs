//! How generated code gets at a handle or an address.

use super::{AccessType, Address, Bool, HandleType, Helper, LookupSource};

/// A value that is known now, or the address of a cell that will hold it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConstLookup {
    pub access: AccessType,
    pub address: Address,
}

/// Whether, and where, code must find its instantiation at run time.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LookupKind {
    pub needs_runtime_lookup: Bool,
    pub source: LookupSource,
    pub(crate) private: [u64; 2],
}

/// A walk through a generic dictionary.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct RuntimeLookup {
    /// The helper's second argument.
    pub signature: Address,
    pub helper: Helper,
    /// How many of `offsets` to follow, or `USE_HELPER` or `USE_NULL`.
    pub indirections: u16,
    pub test_for_null: Bool,
    /// Where the dictionary keeps its size, or `NO_SIZE_CHECK`.
    pub size_offset: u16,
    pub offsets: [u64; 4],
    pub indirect_first_offset: Bool,
    pub indirect_second_offset: Bool,
}

impl RuntimeLookup {
    pub const USE_HELPER: u16 = 0xFFFF;
    pub const USE_NULL: u16 = 0xFFFE;
    pub const NO_SIZE_CHECK: u16 = 0xFFFF;
}

/// A [`ConstLookup`] or a [`RuntimeLookup`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Lookup {
    pub kind: LookupKind,
    /// The union of the two.
    pub(crate) words: [u64; 8],
}

impl Lookup {
    /// The lookup, unless it must be made at run time.
    #[inline]
    pub fn constant(&self) -> Option<ConstLookup> {
        let lookup = ConstLookup { access: AccessType(self.words[0] as u32), address: self.words[1] };
        (!self.kind.needs_runtime_lookup.get()).then_some(lookup)
    }

    /// The lookup, if it must be made at run time, starting from `self.kind.source`.
    #[inline]
    pub fn runtime(&self) -> Option<RuntimeLookup> {
        // SAFETY: the sizes are equal, and every bit pattern is a valid `RuntimeLookup`.
        let lookup = || unsafe { std::mem::transmute::<[u64; 8], RuntimeLookup>(self.words) };
        self.kind.needs_runtime_lookup.get().then(lookup)
    }

    /// The same walk, ending at `offset` in a dictionary that is known to be large enough. Nothing if it has no steps.
    pub(crate) fn with_slot_at(mut self, offset: u64) -> Option<Self> {
        const SIZE_WORD: usize = std::mem::offset_of!(RuntimeLookup, size_offset) / size_of::<u64>();
        const FIRST_OFFSET_WORD: usize = std::mem::offset_of!(RuntimeLookup, offsets) / size_of::<u64>();
        let walk = self.runtime()?;
        let last = usize::from(walk.indirections).checked_sub(1).filter(|&last| last < walk.offsets.len())?;
        self.words[SIZE_WORD] = RuntimeLookup::NO_SIZE_CHECK.into();
        self.words[FIRST_OFFSET_WORD + last] = offset;
        Some(self)
    }
}

/// How to put a type, method or field handle into code.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct GenericHandleResult {
    pub lookup: Lookup,
    /// Good for asking questions, but not for embedding.
    pub compile_time_handle: u64,
    pub handle_type: HandleType,
}

/// The call that reports a forbidden access.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct HelperDesc {
    pub helper: Helper,
    pub arg_count: u32,
    pub args: [HelperArg; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct HelperArg {
    pub value: u64,
    /// 1 field, 2 method, 3 class, 4 module, 5 constant.
    pub kind: u32,
}
