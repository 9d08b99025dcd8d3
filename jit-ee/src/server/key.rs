//! Questions as bytes: the slot, then the inputs that the answer depends on.

use smallvec::SmallVec;

use crate::types::*;
use crate::{Question, Role};

/// Marks the method being compiled in place of `METHOD_BEING_COMPILED`. Handles are aligned, so none has this bit.
const ROOT_CONTEXT: u64 = 2;

pub(crate) struct Key {
    bytes: SmallVec<[u8; 128]>,
    root: MethodHandle,
    pub(crate) question: Question,
    /// Whether the answer is true for other compiles too.
    pub(crate) is_shareable: bool,
}

impl Key {
    #[inline]
    pub(crate) fn new(question: Question, root: MethodHandle) -> Self {
        let mut bytes = SmallVec::new();
        bytes.push(question as u8);
        Self { bytes, root, question, is_shareable: question.role() == Role::Shared }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// An input of a question.
pub(crate) trait Input {
    fn add_to(&self, key: &mut Key);
}

/// Implements `Input` for types that convert to bytes.
macro_rules! inputs {
    ($($($ty:ty)*: |$value:ident| $bytes:expr;)*) => {$($(
        impl Input for $ty {
            #[inline]
            fn add_to(&self, key: &mut Key) {
                let $value = *self;
                key.bytes.extend_from_slice(&$bytes);
            }
        }
    )*)*};
}

inputs! {
    u8 u32 u64 i32 usize: |value| value.to_le_bytes();
    bool: |value| [u8::from(value)];
    MethodHandle ClassHandle FieldHandle ModuleHandle ArgList TokenKind BuiltinClass Helper Isa PgoKind JitResult:
        |value| value.0.to_le_bytes();
    CallInfoFlags: |value| value.bits().to_le_bytes();
    // These two are hints that the runtime does not look at.
    AccessFlags: |value| value.difference(AccessFlags::THIS | AccessFlags::NON_NULL).bits().to_le_bytes();
}

impl Input for ContextHandle {
    #[inline]
    fn add_to(&self, key: &mut Key) {
        let context = if *self == Self::METHOD_BEING_COMPILED { key.root.0 | ROOT_CONTEXT } else { self.0 };
        context.add_to(key);
    }
}

impl Input for ObjectHandle {
    fn add_to(&self, key: &mut Key) {
        key.is_shareable &= !self.is_movable();
        self.0.add_to(key);
    }
}

impl Input for ResolvedToken {
    #[inline]
    fn add_to(&self, key: &mut Key) {
        (self.context, self.scope, self.token, self.kind).add_to(key);
        // A token names a method or a field, never both.
        (self.class, self.method.0 | self.field.0).add_to(key);
    }
}

impl Input for SigInfo<'_> {
    #[inline]
    fn add_to(&self, key: &mut Key) {
        (self.blob, self.scope, self.class_instantiation(), self.method_instantiation()).add_to(key);
        if self.blob == 0 {
            self.token.add_to(key);
        }
    }
}

impl Input for PgoSchema {
    fn add_to(&self, key: &mut Key) {
        (self.kind, self.il_offset, self.count, self.other).add_to(key);
    }
}

impl<T: Input + ?Sized> Input for &T {
    #[inline]
    fn add_to(&self, key: &mut Key) {
        T::add_to(self, key);
    }
}

impl<T: Input> Input for Option<T> {
    #[inline]
    fn add_to(&self, key: &mut Key) {
        self.as_slice().add_to(key);
    }
}

impl<T: Input> Input for [T] {
    #[inline]
    fn add_to(&self, key: &mut Key) {
        for item in self {
            true.add_to(key);
            item.add_to(key);
        }
        false.add_to(key);
    }
}

impl Input for () {
    fn add_to(&self, _: &mut Key) {}
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Input),*> Input for ($($part,)*) {
            #[inline]
            fn add_to(&self, key: &mut Key) {
                $(self.$index.add_to(key);)*
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
