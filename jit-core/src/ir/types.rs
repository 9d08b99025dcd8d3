//! The types of values and of memory accesses.

/// The small integer types describe memory only: loading one gives an `I32`, and storing one drops the upper bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    Void,
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    /// An object reference or null.
    Ref,
    /// A pointer that the collector updates if it points into an object.
    ByRef,
    F32,
    F64,
    V64,
    V128,
    V256,
    V512,
    /// One bit per vector lane, in a mask or predicate register.
    Mask,
}

impl Type {
    pub const POINTER_SIZE: u32 = 8;

    pub const fn size(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::Ref | Self::ByRef | Self::F64 | Self::V64 | Self::Mask => 8,
            Self::V128 => 16,
            Self::V256 => 32,
            Self::V512 => 64,
        }
    }

    /// The type of the value that a load of this type gives.
    pub const fn widened(self) -> Self {
        if self.is_small() { Self::I32 } else { self }
    }

    pub const fn is_small(self) -> bool {
        matches!(self, Self::I8 | Self::U8 | Self::I16 | Self::U16)
    }

    /// Whether values of this type live in general registers.
    pub const fn is_integer(self) -> bool {
        self.is_small() || matches!(self, Self::I32) || self.is_pointer_sized()
    }

    pub const fn is_pointer_sized(self) -> bool {
        matches!(self, Self::I64 | Self::Ref | Self::ByRef)
    }

    pub const fn is_gc(self) -> bool {
        matches!(self, Self::Ref | Self::ByRef)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Self::V64 | Self::V128 | Self::V256 | Self::V512)
    }

    /// The unsigned or plain integer type of exactly `size` bytes.
    pub const fn integer_of_size(size: u32) -> Option<Self> {
        match size {
            1 => Some(Self::U8),
            2 => Some(Self::U16),
            4 => Some(Self::I32),
            8 => Some(Self::I64),
            _ => None,
        }
    }
}
