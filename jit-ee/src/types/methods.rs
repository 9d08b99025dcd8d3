//! Signatures, method bodies, tokens and calls. The lifetime is that of the compile, which owns the memory that
//! some of these point to.

use std::marker::PhantomData;

use super::*;

/// A pointer to memory that lives as long as the compile, or null. Its length is a neighbouring field.
#[repr(transparent)]
#[derive(Debug)]
pub(crate) struct Borrowed<'a, T>(pub(crate) *const T, PhantomData<&'a [T]>);

impl<'a, T> Borrowed<'a, T> {
    pub(crate) fn new(items: &'a [T]) -> Self {
        Self(if items.is_empty() { std::ptr::null() } else { items.as_ptr() }, PhantomData)
    }

    /// # Safety
    /// A pointer that is not null must point to `length` items.
    #[inline]
    pub(crate) unsafe fn slice(self, length: usize) -> &'a [T] {
        // SAFETY: the caller vouches for the length.
        if self.0.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, length) } }
    }
}

impl<T> Default for Borrowed<'_, T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<T> Clone for Borrowed<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Borrowed<'_, T> {}

/// The signature of a method or of its locals.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SigInfo<'a> {
    pub call_conv: u32,
    /// The class of a struct result.
    pub ret_class: ClassHandle,
    /// The result's class as written, with enums not reduced to integers.
    pub ret_sig_class: ClassHandle,
    pub(crate) ret_type: u8,
    pub flags: u8,
    /// Declared arguments, without `this` and hidden ones.
    pub arg_count: u16,
    pub(crate) class_inst: Instantiation<'a>,
    pub(crate) method_inst: Instantiation<'a>,
    /// The first argument, for `get_arg_type` and `get_arg_next`.
    pub args: ArgList,
    pub(crate) blob: Address,
    pub(crate) blob_size: u32,
    pub(crate) method_signature: Address,
    pub scope: ModuleHandle,
    pub token: Token,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Instantiation<'a> {
    count: u32,
    classes: Borrowed<'a, ClassHandle>,
}

impl<'a> Instantiation<'a> {
    pub(crate) fn new(classes: &'a [ClassHandle]) -> Self {
        Self { count: classes.len() as u32, classes: Borrowed::new(classes) }
    }

    #[inline]
    pub(crate) fn classes(self) -> &'a [ClassHandle] {
        // SAFETY: both fields are private, and set together.
        unsafe { self.classes.slice(self.count as usize) }
    }
}

impl<'a> SigInfo<'a> {
    #[inline]
    pub fn ret_type(&self) -> CorInfoType {
        CorInfoType(self.ret_type.into())
    }

    /// The type arguments of the method's class.
    #[inline]
    pub fn class_instantiation(&self) -> &'a [ClassHandle] {
        self.class_inst.classes()
    }

    /// The type arguments of the method itself.
    #[inline]
    pub fn method_instantiation(&self) -> &'a [ClassHandle] {
        self.method_inst.classes()
    }

    #[inline]
    pub fn has_this(&self) -> bool {
        self.call_conv & 0x20 != 0
    }

    /// Whether `this` is among the declared arguments.
    #[inline]
    pub fn has_explicit_this(&self) -> bool {
        self.call_conv & 0x40 != 0
    }

    /// Whether the method takes its generic context as a hidden argument.
    #[inline]
    pub fn has_type_arg(&self) -> bool {
        self.call_conv & 0x80 != 0
    }

    #[inline]
    pub fn is_async(&self) -> bool {
        self.call_conv & 0x100 != 0
    }

    #[inline]
    pub fn is_vararg(&self) -> bool {
        matches!(self.call_conv & 0xF, 0x5 | 0xB)
    }

    /// Whether this is the signature of a `calli` to native code.
    #[inline]
    pub fn is_unmanaged(&self) -> bool {
        matches!(self.call_conv & 0xF, 0x1..=0x4 | 0x9)
    }
}

/// A method's body.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MethodInfo<'a> {
    pub method: MethodHandle,
    pub scope: ModuleHandle,
    pub(crate) il: Borrowed<'a, u8>,
    pub(crate) il_size: u32,
    pub max_stack: u32,
    pub eh_count: u32,
    pub options: MethodOptions,
    pub(crate) region_kind: u32,
    pub args: SigInfo<'a>,
    pub locals: SigInfo<'a>,
}

impl<'a> MethodInfo<'a> {
    #[inline]
    pub fn il(&self) -> &'a [u8] {
        // SAFETY: both fields are private, and set together.
        unsafe { self.il.slice(self.il_size as usize) }
    }
}

/// A token and what it names. `class` is always set, and at most one of `method` and `field`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ResolvedToken {
    pub context: ContextHandle,
    pub scope: ModuleHandle,
    pub token: Token,
    pub kind: TokenKind,
    pub class: ClassHandle,
    pub method: MethodHandle,
    pub field: FieldHandle,
    pub(crate) type_spec: Address,
    pub(crate) type_spec_size: u32,
    pub(crate) method_spec: Address,
    pub(crate) method_spec_size: u32,
}

/// How to make a call.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CallInfo<'a> {
    pub method: MethodHandle,
    pub method_flags: MethodFlags,
    pub class_flags: ClassFlags,
    pub sig: SigInfo<'a>,
    pub access_allowed: AccessAllowed,
    pub access_helper: HelperDesc,
    pub this_transform: ThisTransform,
    pub kind: CallKind,
    pub null_instance_check: Bool,
    /// The context for inlining, and for the hidden argument.
    pub context: ContextHandle,
    pub exact_context_needs_runtime_lookup: Bool,
    /// The cell of a `VIRTUAL_STUB` call, or the target of a `CODE_POINTER` call.
    pub lookup: Lookup,
    pub(crate) inst_param_lookup: ConstLookup,
    pub wrapper_delegate_invoke: Bool,
}

/// The outcome of resolving a virtual call for a known class.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Devirtualization {
    pub method: MethodHandle,
    pub exact_context: ContextHandle,
    pub detail: u32,
    pub token: ResolvedToken,
    pub unboxed_token: ResolvedToken,
    pub is_instantiating_stub: Bool,
    pub was_array_interface: Bool,
}

#[repr(C)]
pub(crate) struct DevirtualizationInfo<'t> {
    pub(crate) virtual_method: MethodHandle,
    pub(crate) object_class: ClassHandle,
    pub(crate) context: ContextHandle,
    pub(crate) token: Option<&'t ResolvedToken>,
    pub(crate) result: Devirtualization,
}
