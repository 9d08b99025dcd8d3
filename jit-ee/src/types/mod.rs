//! The values that cross the interface. Every bit pattern of these types is valid: enums are open newtypes and
//! booleans in structs are bytes, so nothing that a runtime or a recording supplies is undefined behaviour.

/// Declares a C enum as a newtype with named constants, which can hold values that have no name.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident($repr:ty) { $($(#[$item_doc:meta])* $item:ident = $value:expr),* $(,)? }) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $repr);

        impl $name {
            $($(#[$item_doc])* pub const $item: Self = Self($value);)*

            /// The constant's name, if the value has one.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$item => Some(stringify!($item)),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({:#x})", stringify!($name), self.0),
                }
            }
        }
    };
}

mod enums;
mod flags;
mod handles;
mod helpers;
mod isa;
mod lookups;
mod methods;
mod patchpoints;
mod structs;

pub use enums::*;
pub use flags::*;
pub use handles::*;
pub use helpers::*;
pub use isa::*;
pub use lookups::*;
pub use methods::*;
pub use patchpoints::*;
pub use structs::*;

/// A C++ `bool` in memory that we did not write.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bool(u8);

impl Bool {
    #[inline]
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

/// The sizes that the runtime's own structs have.
const _: () = {
    assert!(size_of::<SigInfo>() == 112);
    assert!(size_of::<MethodInfo>() == 272);
    assert!(size_of::<ResolvedToken>() == 80);
    assert!(size_of::<Lookup>() == 88);
    assert!(size_of::<GenericHandleResult>() == 104);
    assert!(size_of::<HelperDesc>() == 72);
    assert!(size_of::<CallInfo>() == 352);
    assert!(size_of::<FieldInfo>() == 128);
    assert!(size_of::<Devirtualization>() == 192);
    assert!(size_of::<EeInfo>() == 88);
    assert!(size_of::<EhClause>() == 24);
    assert!(size_of::<ThreadStaticBlocksInfo>() == 56);
    assert!(size_of::<SysVDescriptor>() == 8);
    assert!(size_of::<JitFlags>() == 24);
    assert!(size_of::<TailCallHelpers>() == 32);
    assert!(size_of::<SwiftLowering>() == 48);
    assert!(size_of::<LayoutNode>() == 40);
    assert!(size_of::<AllocMemArgs>() == 72);
    assert!(size_of::<PgoSchema>() == 24);
    assert!(size_of::<AsyncInfo>() == 104);
};
