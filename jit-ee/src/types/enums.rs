//! The enums of the interface.

open_enum! {
    /// The type of a value. It is one byte in signatures and four elsewhere.
    CorInfoType(u32) {
        UNDEF = 0, VOID = 1, BOOL = 2, CHAR = 3, BYTE = 4, UBYTE = 5, SHORT = 6, USHORT = 7, INT = 8, UINT = 9,
        LONG = 10, ULONG = 11, NATIVEINT = 12, NATIVEUINT = 13, FLOAT = 14, DOUBLE = 15, STRING = 16, PTR = 17,
        BYREF = 18, VALUECLASS = 19, CLASS = 20, REFANY = 21, VAR = 22,
    }
}

open_enum! {
    /// How a compile ended.
    JitResult(u32) {
        OK = 0, BAD_CODE = 0x8000_0001, OUT_OF_MEMORY = 0x8000_0002, INTERNAL_ERROR = 0x8000_0003, SKIPPED = 0x8000_0004,
        RECOVERABLE_ERROR = 0x8000_0005, IMPLEMENTATION_LIMIT = 0x8000_0006,
    }
}

open_enum! {
    /// The instruction that a token comes from.
    TokenKind(u32) {
        CLASS = 0x1, METHOD = 0x2, FIELD = 0x4, LDTOKEN = 0x17, CASTING = 0x21, NEWARR = 0x41, BOX = 0x81,
        CONSTRAINED = 0x101, NEWOBJ = 0x202, LDVIRTFTN = 0x402, DEVIRTUALIZED_METHOD = 0x802, AWAIT = 0x2002,
    }
}

open_enum! {
    /// How many loads lie between an address and the value.
    AccessType(u32) {
        VALUE = 0, POINTER = 1, DOUBLE_POINTER = 2, RELATIVE_POINTER = 3,
    }
}

open_enum! {
    /// Where shared generic code finds its instantiation.
    LookupSource(u32) {
        THIS_OBJECT = 0, METHOD_PARAM = 1, CLASS_PARAM = 2, NOT_SUPPORTED = 3,
    }
}

open_enum! {
    /// What an embedded handle stands for.
    HandleType(u32) {
        UNKNOWN = 0, CLASS = 1, METHOD = 2, FIELD = 3,
    }
}

open_enum! {
    /// How to make a call.
    CallKind(u32) {
        DIRECT = 0, CODE_POINTER = 1, VIRTUAL_STUB = 2, VIRTUAL_LDVIRTFTN = 3, VIRTUAL_VTABLE = 4,
    }
}

open_enum! {
    /// What a constrained call does to its `this` pointer.
    ThisTransform(u32) {
        NONE = 0, BOX = 1, DEREF = 2,
    }
}

open_enum! {
    /// Whether the caller may use a member.
    AccessAllowed(u32) {
        ALLOWED = 0, ILLEGAL = 1,
    }
}

open_enum! {
    /// How to reach a field.
    FieldAccessor(u32) {
        INSTANCE = 0, INSTANCE_WITH_BASE = 1, INSTANCE_HELPER = 2, INSTANCE_ADDR_HELPER = 3, STATIC_ADDRESS = 4,
        STATIC_RVA_ADDRESS = 5, STATIC_SHARED_STATIC_HELPER = 6, STATIC_GENERICS_STATIC_HELPER = 7,
        STATIC_ADDR_HELPER = 8, STATIC_TLS = 9, STATIC_TLS_MANAGED = 10, STATIC_READYTORUN_HELPER = 11,
        STATIC_RELOCATABLE = 12, INTRINSIC_ZERO = 13, INTRINSIC_EMPTY_STRING = 14, INTRINSIC_IS_LITTLE_ENDIAN = 15,
    }
}

open_enum! {
    /// A verdict on inlining. Refusals are negative.
    InlineResult(i32) {
        NEVER = -2, FAIL = -1, PASS = 0, PREJIT_SUCCESS = 1, CHECK_SUCCESS = 2, CHECK_VM_FAIL = 3,
    }
}

open_enum! {
    /// What became of a tail call.
    TailCallResult(i32) {
        FAIL = -1, OPTIMIZED = 0, RECURSIVE = 1, HELPER = 2,
    }
}

open_enum! {
    /// The answer to a question about types that may only be known at run time.
    TypeCompare(i32) {
        MUST_NOT = -1, MAY = 0, MUST = 1,
    }
}

open_enum! {
    /// The classes that the runtime knows by number.
    BuiltinClass(u32) {
        OBJECT = 0, TYPED_REFERENCE = 1, TYPE_HANDLE = 2, FIELD_HANDLE = 3, METHOD_HANDLE = 4, STRING = 5,
        ARGUMENT_HANDLE = 6, RUNTIME_TYPE = 7,
    }
}

open_enum! {
    /// The methods of a multi-dimensional array.
    ArrayIntrinsic(u32) {
        GET = 0, SET = 1, ADDRESS = 2, NONE = 3,
    }
}

open_enum! {
    /// What eight bytes of an object mean to the collector.
    GcKind(u8) {
        NONE = 0, REF = 1, BYREF = 2, OTHER = 3,
    }
}

open_enum! {
    /// Whether a type layout fitted its buffer.
    LayoutResult(u32) {
        SUCCESS = 0, PARTIAL = 1, FAILURE = 2,
    }
}

open_enum! {
    /// The System V class of eight bytes of a struct.
    SysVClass(u8) {
        UNKNOWN = 0, STRUCT = 1, NO_CLASS = 2, MEMORY = 3, INTEGER = 4, REFERENCE = 5, BYREF = 6, SSE = 7,
    }
}

open_enum! {
    /// The element of a homogeneous floating-point aggregate.
    HfaKind(u32) {
        NONE = 0, FLOAT = 1, DOUBLE = 2, VECTOR64 = 3, VECTOR128 = 4,
    }
}

open_enum! {
    /// The calling convention of a native call.
    UnmanagedCallConv(u32) {
        MANAGED = 0, C = 1, STDCALL = 2, THISCALL = 3, FASTCALL = 4, C_MEMBER = 5, STDCALL_MEMBER = 6,
        FASTCALL_MEMBER = 7, SWIFT = 8,
    }
}

open_enum! {
    /// What a piece of unwind info describes.
    FuncKind(u32) {
        ROOT = 0, HANDLER = 1, FILTER = 2,
    }
}

open_enum! {
    /// A kind of relocation. As a hint, `REL32` says that an address is within reach of the code.
    RelocKind(u16) {
        ARM64_BRANCH26 = 3, ARM64_PAGEBASE_REL21 = 4, ARM64_PAGEOFFSET_12A = 6, DIR64 = 10, REL32 = 0x10,
        NO_HINT = 0xFFFF,
    }
}

open_enum! {
    /// Where profile data came from.
    PgoSource(u32) {
        UNKNOWN = 0, STATIC = 1, DYNAMIC = 2,
    }
}

open_enum! {
    /// What an entry of a profile holds.
    PgoKind(u32) {
        BLOCK_COUNT32 = 0x41, BLOCK_COUNT64 = 0x42, HISTOGRAM_COUNT64 = 0x82, HISTOGRAM_COUNT32 = 0xB1,
        HISTOGRAM_TYPES = 0xC3, HISTOGRAM_METHODS = 0xC4, RUN_COUNT = 0x140, EDGE_COUNT32 = 0x181, EDGE_COUNT64 = 0x182,
        LIKELY_CLASS = 0x1C3, LIKELY_METHOD = 0x1C4, VALUE_COUNT64 = 0x202, VALUE_COUNT32 = 0x231, VALUES = 0x242,
    }
}

impl PgoKind {
    pub const fn alignment(self) -> usize {
        const ALIGNED_TO_EIGHT: u32 = 0x20;
        if self.0 & ALIGNED_TO_EIGHT != 0 || self.item_size() == 8 { 8 } else { 4 }
    }

    /// The bytes that one item of this kind takes.
    pub const fn item_size(self) -> usize {
        match self.0 & 0xF {
            0 => 0,
            1 => 4,
            _ => 8,
        }
    }
}

/// The type of an argument or local, with its modifiers.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeWithModifiers(pub u32);

impl TypeWithModifiers {
    #[inline]
    pub const fn ty(self) -> CorInfoType {
        CorInfoType(self.0 & 0x3F)
    }

    #[inline]
    pub const fn is_pinned(self) -> bool {
        self.0 & 0x40 != 0
    }
}

impl RelocKind {
    /// The bytes that a relocation of this kind patches.
    pub const fn field_size(self) -> usize {
        if self.0 == Self::DIR64.0 { 8 } else { 4 }
    }
}
