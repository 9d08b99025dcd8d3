//! The questions by name.

/// How recording and replaying treat a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An answer is true for every compile in the process, so the pool may serve it.
    Shared,
    /// An answer holds only for the compile that got it.
    Own,
    /// Asking changes the runtime's state, so only the real compile may ask.
    Mutating,
    /// The JIT tells the runtime something, and no answer is recorded. Held back in a rehearsal.
    Effect,
}

macro_rules! question_enum {
    ($($slot:literal $name:ident $rust:ident $role:ident $parameters:tt -> $result:tt;)*) => {
        /// A question of `ICorJitInfo`, whose number is its identity in every version.
        #[expect(non_camel_case_types, reason = "spelled as in the runtime's headers")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Question {
            $($name = $slot,)*
        }

        impl Question {
            /// Every question, in order of number.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            #[inline]
            pub const fn role(self) -> Role {
                match self {
                    $(Self::$name => Role::$role,)*
                }
            }
        }

        const _: () = {
            $(assert!(std::mem::offset_of!(crate::vtable::Vtable, $rust) == $slot * size_of::<usize>());)*
        };
    };
}

questions!(question_enum);

impl Question {
    pub fn from_slot(slot: u8) -> Option<Self> {
        Self::ALL.get(usize::from(slot)).copied()
    }

    /// Those that the native version has, in its vtable's order.
    pub fn slots() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|question| *question != Self::askOwn)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::slots().find(|question| question.name() == name)
    }
}
