//! Answers as bytes: fields in order, little-endian, with no padding and none of what the runtime leaves unwritten.
//!
//! Reading past the end gives zeros, so any bytes decode to a valid value. Decoding is inlined throughout, so that a
//! field goes from the answer to the JIT's output with no copy of the whole in between.

use bumpalo::Bump;

use crate::types::*;
use crate::vtable::Text;

/// Reads an answer. What the JIT will read through a pointer is borrowed from it, or put in the arena to align it.
pub(crate) struct Decoder<'a> {
    bytes: &'a [u8],
    arena: &'a Bump,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], arena: &'a Bump) -> Self {
        Self { bytes, arena }
    }

    #[inline(always)]
    pub(crate) fn read<T: Value<'a>>(&mut self) -> T {
        T::decode(self)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> [u8; N] {
        let Some((first, rest)) = self.bytes.split_first_chunk() else {
            std::hint::cold_path();
            self.bytes = &[];
            return [0; N];
        };
        self.bytes = rest;
        *first
    }

    /// A count of items that follow, each of at least one byte.
    #[inline(always)]
    fn length(&mut self) -> usize {
        let length = match self.read::<u8>() {
            u8::MAX => self.read::<u32>() as usize,
            short => short.into(),
        };
        length.min(self.bytes.len())
    }
}

fn encode_length(length: usize, out: &mut Vec<u8>) {
    out.push(length.min(u8::MAX.into()) as u8);
    if length >= u8::MAX.into() {
        (length as u32).encode(out);
    }
}

/// A part of an answer.
pub(crate) trait Value<'a>: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(from: &mut Decoder<'a>) -> Self;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Value<'_> for $ty {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
            #[inline(always)]
            fn decode(from: &mut Decoder<'_>) -> Self {
                Self::from_le_bytes(from.array())
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 i32);

/// Implements `Value` for types that convert to and from another.
macro_rules! through {
    ($($($ty:ty)*: |$value:ident| $to:expr, $from:expr;)*) => {$($(
        impl Value<'_> for $ty {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                let $value = *self;
                $to.encode(out);
            }
            #[inline(always)]
            fn decode(from: &mut Decoder<'_>) -> Self {
                $from(from.read())
            }
        }
    )*)*};
}

through! {
    bool: |value| u8::from(value), |byte: u8| byte != 0;
    Bool: |value| value.get(), <Self as From<bool>>::from;
    MethodHandle ClassHandle FieldHandle ModuleHandle ObjectHandle ArgList ContextHandle InstructionSets
    CorInfoType TypeWithModifiers AccessType LookupSource HandleType CallKind ThisTransform AccessAllowed FieldAccessor
    InlineResult TypeCompare ArrayIntrinsic GcKind LayoutResult SysVClass HfaKind UnmanagedCallConv RelocKind PgoSource
    PgoKind Helper TokenKind: |value| value.0, Self;
    CompileFlags MethodFlags ClassFlags FieldFlags MethodOptions InitClassResult EhFlags:
        |value| value.bits(), Self::from_bits_retain;
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<'a, $($part: Value<'a>),*> Value<'a> for ($($part,)*) {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$index.encode(out);)*
            }
            #[inline(always)]
            fn decode(from: &mut Decoder<'a>) -> Self {
                ($(from.read::<$part>(),)*)
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

impl Value<'_> for () {
    fn encode(&self, _: &mut Vec<u8>) {}
    fn decode(_: &mut Decoder<'_>) {}
}

impl<'a, T: Value<'a>, const N: usize> Value<'a> for [T; N] {
    fn encode(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.encode(out));
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'a>) -> Self {
        std::array::from_fn(|_| from.read())
    }
}

impl<'a, T: Value<'a>> Value<'a> for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.is_some().encode(out);
        self.iter().for_each(|value| value.encode(out));
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'a>) -> Self {
        from.read::<bool>().then(|| from.read())
    }
}

impl<'a, T: Value<'a>> Value<'a> for &'a [T] {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_length(self.len(), out);
        self.iter().for_each(|item| item.encode(out));
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'a>) -> Self {
        match from.length() {
            0 => &[],
            length => from.arena.alloc_slice_fill_with(length, |_| from.read()),
        }
    }
}

/// Bytes that need no alignment, and so no copy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blob<'a>(pub(crate) &'a [u8]);

impl<'a> Value<'a> for Blob<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_length(self.0.len(), out);
        out.extend_from_slice(self.0);
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'a>) -> Self {
        let length = from.length();
        Self(from.bytes.split_off(..length).unwrap_or_default())
    }
}

/// A name from the runtime: a terminated string, or null.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Name(pub(crate) Text);

impl Value<'_> for Name {
    fn encode(&self, out: &mut Vec<u8>) {
        // SAFETY: a name that is not null is terminated.
        let text = (!self.0.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(self.0) }.to_bytes_with_nul());
        Blob(text.unwrap_or_default()).encode(out);
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Self {
        match from.read() {
            // The work of `strcmp` depends on where a string lies, so it must lie in the same place in every replay.
            Blob(text @ [.., 0]) => Self(from.arena.alloc_slice_copy(text).as_ptr().cast()),
            _ => Self::default(),
        }
    }
}

/// Implements `Value` for structs. With `..`, the fields left out are not recorded.
macro_rules! structs {
    ($($ty:ty { $($field:ident)* $(, ..$rest:expr)? })*) => {$(
        impl<'a> Value<'a> for $ty {
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$field.encode(out);)*
            }
            #[inline(always)]
            fn decode(from: &mut Decoder<'a>) -> Self {
                Self { $($field: from.read(),)* $(..$rest)? }
            }
        }
    )*};
}

structs! {
    SigInfo<'a> {
        call_conv ret_class ret_sig_class ret_type flags arg_count class_inst method_inst args blob blob_size
        method_signature scope token
    }
    ResolvedToken { context scope token kind class method field type_spec type_spec_size method_spec method_spec_size }
    CallInfo<'a> {
        method method_flags class_flags sig access_allowed access_helper this_transform kind null_instance_check context
        exact_context_needs_runtime_lookup lookup wrapper_delegate_invoke, ..Self::default()
    }
    Devirtualization { method exact_context detail token unboxed_token is_instantiating_stub was_array_interface }
    ConstLookup { access address }
    LookupKind { needs_runtime_lookup source, ..Self::default() }
    GenericHandleResult { lookup compile_time_handle handle_type }
    HelperArg { value kind }
    FieldInfo { accessor flags helper offset ty class access_allowed access_helper lookup }
    LayoutNode { simd_class field parent offset size field_count ty has_significant_padding }
    SysVDescriptor { passed_in_registers count classes sizes offsets }
    SwiftLowering { by_reference types offsets count }
    EhClause { flags try_offset try_length handler_offset handler_length class_token_or_filter_offset }
    InlinedCallFrameInfo {
        size size_with_secret_arg link_offset call_site_sp_offset saved_fp_offset call_target_offset
        return_address_offset secret_arg_offset sp_after_prolog_offset
    }
    EeInfo {
        inlined_call_frame thread_frame_offset gc_state_offset delegate_instance_offset delegate_target_offset
        wrapper_delegate_cell_offset reverse_pinvoke_frame_size page_size max_unchecked_null_offset abi os
    }
    ThreadStaticBlocksInfo {
        tls_index tls_get_addr tls_index_object thread_vars_section tls_pointer_offset max_blocks_offset blocks_offset
        data_base_offset
    }
    AsyncInfo { continuation_class continuation_fields needs_method_handle context_methods }
    TailCallHelpers { flags store_args call_target dispatcher }
    PgoSchema { offset kind il_offset count other }
    JitFlags { flags instruction_sets }
}

impl<'a> Value<'a> for Instantiation<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.classes().encode(out);
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'a>) -> Self {
        Self::new(from.read())
    }
}

impl<'a> Value<'a> for MethodInfo<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        (self.method, self.scope, Blob(self.il())).encode(out);
        (self.max_stack, self.eh_count, self.options, self.region_kind).encode(out);
        (self.args, self.locals).encode(out);
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'a>) -> Self {
        let (method, scope, Blob(il)) = from.read();
        let (max_stack, eh_count, options, region_kind) = from.read();
        let (args, locals) = from.read();
        let il_size = il.len() as u32;
        let il = Borrowed::new(il);
        Self { method, scope, il, il_size, max_stack, eh_count, options, region_kind, args, locals }
    }
}

/// Nearly every access is allowed, and then there is no helper.
impl Value<'_> for HelperDesc {
    fn encode(&self, out: &mut Vec<u8>) {
        (self.helper != Helper::UNDEF).then_some((self.helper, self.arg_count, self.args)).encode(out);
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Self {
        let (helper, arg_count, args) = from.read::<Option<_>>().unwrap_or_default();
        Self { helper, arg_count, args }
    }
}

/// A constant lookup uses only the first two words of the union.
impl Value<'_> for Lookup {
    fn encode(&self, out: &mut Vec<u8>) {
        self.kind.encode(out);
        match self.constant() {
            Some(constant) => constant.encode(out),
            None => self.words.encode(out),
        }
    }
    #[inline(always)]
    fn decode(from: &mut Decoder<'_>) -> Self {
        let kind: LookupKind = from.read();
        if kind.needs_runtime_lookup.get() {
            return Self { kind, words: from.read() };
        }
        let ConstLookup { access, address } = from.read();
        Self { kind, words: [access.0.into(), address, 0, 0, 0, 0, 0, 0] }
    }
}
