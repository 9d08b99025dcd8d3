//! Opaque handles. A JIT never reads through one, so a replay hands them back as bare numbers.

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            pub const NULL: Self = Self(0);

            #[inline]
            pub const fn is_null(self) -> bool {
                self.0 == 0
            }

            #[inline]
            pub const fn non_null(self) -> Option<Self> {
                if self.is_null() { None } else { Some(self) }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({:#x})", stringify!($name), self.0)
            }
        }
    )*};
}

handles! {
    MethodHandle,
    ClassHandle,
    FieldHandle,
    ModuleHandle,
    /// A frozen object's address, or a handle to a movable object with bit 0 set.
    ObjectHandle,
    /// A position in a signature's list of arguments or locals.
    ArgList,
    /// The instantiation in which a token is resolved: a method, a class or the method being compiled.
    ContextHandle,
}

/// An address in the runtime's process.
pub type Address = u64;

/// A metadata token, as in the IL.
pub type Token = u32;

impl ContextHandle {
    pub const METHOD_BEING_COMPILED: Self = Self(1);

    #[inline]
    pub const fn of_method(method: MethodHandle) -> Self {
        Self(method.0)
    }

    #[inline]
    pub const fn as_method(self) -> Option<MethodHandle> {
        if self.0 & 1 == 0 { MethodHandle(self.0).non_null() } else { None }
    }

    #[inline]
    pub const fn as_class(self) -> Option<ClassHandle> {
        if self.0 & 1 == 1 { ClassHandle(self.0 & !1).non_null() } else { None }
    }
}

impl ObjectHandle {
    /// Whether this is a handle that lasts for one compile, not the address of a frozen object.
    #[inline]
    pub const fn is_movable(self) -> bool {
        self.0 & 1 != 0
    }
}

impl ModuleHandle {
    /// Whether this is the scope of a dynamic method or an IL stub, whose handles are reused once it is gone.
    #[inline]
    pub const fn is_dynamic(self) -> bool {
        self.0 & 1 != 0
    }
}
