//! The bit sets of the interface.

bitflags::bitflags! {
    /// What kind of code the runtime asks for.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CompileFlags: u64 {
        const SPEED_OPT = 1 << 0;
        const SIZE_OPT = 1 << 1;
        const DEBUG_CODE = 1 << 2;
        const DEBUG_ENC = 1 << 3;
        const DEBUG_INFO = 1 << 4;
        const MIN_OPT = 1 << 5;
        const ENABLE_CFG = 1 << 6;
        const OSR = 1 << 7;
        const ALT_JIT = 1 << 8;
        const FROZEN_ALLOC_ALLOWED = 1 << 9;
        const AOT = 1 << 11;
        const PROF_ENTER_LEAVE = 1 << 12;
        const PROF_NO_PINVOKE_INLINE = 1 << 13;
        const RELOC = 1 << 15;
        const IL_STUB = 1 << 16;
        const PROC_SPLIT = 1 << 17;
        const BB_INSTR = 1 << 18;
        const BB_INSTR_IF_LOOPS = 1 << 19;
        const BB_OPT = 1 << 20;
        const FRAMED = 1 << 21;
        const PUBLISH_SECRET_PARAM = 1 << 22;
        const USE_PINVOKE_HELPERS = 1 << 23;
        const REVERSE_PINVOKE = 1 << 24;
        const TRACK_TRANSITIONS = 1 << 25;
        const TIER0 = 1 << 26;
        const TIER1 = 1 << 27;
        const NO_INLINING = 1 << 28;
        const ASYNC = 1 << 31;
    }

    /// The attributes of a method.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MethodFlags: u32 {
        const STATIC = 1 << 3;
        const FINAL = 1 << 4;
        const SYNCHRONIZED = 1 << 5;
        const VIRTUAL = 1 << 6;
        const ABSTRACT = 1 << 10;
        const ADDED_BY_EDIT = 1 << 11;
        const FORCE_INLINE = 1 << 16;
        const SHARED_INST = 1 << 17;
        const DELEGATE_INVOKE = 1 << 18;
        const PINVOKE = 1 << 19;
        const NO_GC_CHECK = 1 << 21;
        const INTRINSIC = 1 << 22;
        const CONSTRUCTOR = 1 << 23;
        const AGGRESSIVE_OPT = 1 << 24;
        const DISABLE_TIER0_FOR_LOOPS = 1 << 25;
        const DONT_INLINE = 1 << 28;
        const DONT_INLINE_CALLER = 1 << 29;
    }

    /// The attributes of a class.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ClassFlags: u32 {
        const FINAL = 1 << 4;
        const INTRINSIC_TYPE = 1 << 9;
        const ABSTRACT = 1 << 10;
        const VALUE_CLASS = 1 << 16;
        const SHARED_INST = 1 << 17;
        const VAR_OBJ_SIZE = 1 << 18;
        const ARRAY = 1 << 19;
        const OVERLAPPING_FIELDS = 1 << 20;
        const INTERFACE = 1 << 21;
        const CONTAINS_GC_PTR = 1 << 24;
        const DELEGATE = 1 << 25;
        const INDEXABLE_FIELDS = 1 << 26;
        const BYREF_LIKE = 1 << 27;
        const BEFORE_FIELD_INIT = 1 << 29;
        const GENERIC_TYPE_VARIABLE = 1 << 30;
        const UNSAFE_VALUE_CLASS = 1 << 31;
    }

    /// The attributes of a field.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FieldFlags: u32 {
        const STATIC = 1 << 0;
        const UNMANAGED = 1 << 1;
        const FINAL = 1 << 2;
        const STATIC_IN_HEAP = 1 << 3;
        const INIT_CLASS = 1 << 5;
    }

    /// What a JIT has found out about a method.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MethodRuntimeFlags: u32 {
        const BAD_INLINEE = 1 << 0;
        const SWITCHED_TO_MIN_OPT = 1 << 3;
        const SWITCHED_TO_OPTIMIZED = 1 << 4;
    }

    /// The options of a method's body.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MethodOptions: u32 {
        const INIT_LOCALS = 1 << 4;
        const CONTEXT_FROM_THIS = 1 << 5;
        const CONTEXT_FROM_METHOD_DESC = 1 << 6;
        const CONTEXT_FROM_METHOD_TABLE = 1 << 7;
        const CONTEXT_KEEP_ALIVE = 1 << 8;
    }

    /// How a method or field is used.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u32 {
        const THIS = 1 << 0;
        const PREFER_SLOT = 1 << 1;
        const NON_NULL = 1 << 2;
        const LDFTN = 1 << 4;
        const GET = 1 << 8;
        const SET = 1 << 9;
        const ADDRESS = 1 << 10;
        const INIT_ARRAY = 1 << 11;
        const INLINE_CHECK = 1 << 15;
    }

    /// What `get_call_info` is asked about.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CallInfoFlags: u32 {
        const ALLOW_INST_PARAM = 1 << 0;
        const CALLVIRT = 1 << 1;
        const DISALLOW_STUB = 1 << 3;
        const SECURITY_CHECKS = 1 << 4;
        const LDFTN = 1 << 5;
    }

    /// Whether code must run a class constructor. Empty means that it need not.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InitClassResult: u32 {
        const INITIALIZED = 1 << 0;
        const USE_HELPER = 1 << 1;
        const DONT_INLINE = 1 << 2;
    }

    /// The kind of an exception clause. Empty means a typed catch.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
    pub struct EhFlags: u32 {
        const FILTER = 1 << 0;
        const FINALLY = 1 << 1;
        const FAULT = 1 << 2;
        /// Only before .NET 10: the clause covers code that was moved out of its `try`, and adds no handler.
        const DUPLICATE = 1 << 3;
        const SAME_TRY = 1 << 4;
    }

    /// The alignment of code and read-only data.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AllocFlags: u32 {
        const CODE_ALIGN_16 = 1 << 0;
        const DATA_ALIGN_16 = 1 << 1;
        const CODE_ALIGN_32 = 1 << 2;
        const DATA_ALIGN_32 = 1 << 3;
        const DATA_ALIGN_64 = 1 << 4;
    }
}

impl CompileFlags {
    /// Whether the request is for unoptimised code: tier 0, MinOpts or debuggable code.
    #[inline]
    pub const fn is_min_opts(self) -> bool {
        self.intersects(Self::TIER0.union(Self::MIN_OPT).union(Self::DEBUG_CODE))
    }
}
