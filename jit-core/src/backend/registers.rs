//! Physical registers. A set keeps one word for each class, so the number of classes costs nothing in the common
//! operations, which concern one class.

use crate::ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
    Mask,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::General, Self::Vector, Self::Mask];

    #[inline]
    pub const fn of(ty: Type) -> Self {
        match ty {
            Type::Mask => Self::Mask,
            _ if ty as u8 >= Type::F32 as u8 => Self::Vector,
            _ => Self::General,
        }
    }
}

/// A class, and a hardware number below 32.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reg(u8);

impl Reg {
    pub const NONE: Self = Self(Self::LIMIT as u8 - 1);
    /// Above every [`Self::index`].
    pub const LIMIT: usize = 128;

    #[inline]
    pub const fn new(class: Class, number: u8) -> Self {
        Self((class as u8) << 5 | number)
    }

    #[inline]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::LIMIT
    }

    #[inline]
    pub const fn bit(self) -> u32 {
        1 << self.number()
    }

    #[inline]
    pub const fn is(self, class: Class) -> bool {
        self.word() == class as usize
    }

    #[inline]
    pub fn is_some(self) -> bool {
        self != Self::NONE
    }

    #[inline]
    const fn word(self) -> usize {
        self.index() >> 5
    }

    /// The registers of a class whose bits are set, lowest first.
    #[inline]
    pub fn each(class: Class, bits: u32) -> impl Iterator<Item = Self> {
        each_bit(bits.into()).map(move |number| Self::new(class, number as u8))
    }
}

/// The positions of the set bits, lowest first.
#[inline]
pub fn each_bit(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(position)
    })
}

impl std::fmt::Debug for Reg {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}", ["r", "v", "m", "none"][self.word()], self.number())
    }
}

/// The fourth word is for [`Reg::NONE`], so that no operation has to test for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u32; 4]);

impl RegSet {
    pub const EMPTY: Self = Self([0; 4]);

    pub const fn new(general: u32, vector: u32, mask: u32) -> Self {
        Self([general, vector, mask, 0])
    }

    #[inline]
    pub fn of(&self, class: Class) -> u32 {
        self.0[class as usize]
    }

    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.0[reg.word()] & reg.bit() != 0
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0[reg.word()] |= reg.bit();
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0[reg.word()] &= !reg.bit();
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        let [general, vector, mask, _] = self.0.map(u128::from);
        let mut bits = general | vector << 32 | mask << 64;
        std::iter::from_fn(move || {
            let reg = (bits != 0).then(|| Reg(bits.trailing_zeros() as u8))?;
            bits &= bits - 1;
            Some(reg)
        })
    }
}

macro_rules! set_operator {
    ($name:ident $method:ident, |$a:ident, $b:ident| $word:expr) => {
        impl std::ops::$name for RegSet {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                let word = |$a: u32, $b: u32| $word;
                Self(std::array::from_fn(|index| word(self.0[index], other.0[index])))
            }
        }
    };
}
set_operator!(BitOr bitor, |a, b| a | b);
set_operator!(BitAnd bitand, |a, b| a & b);
set_operator!(Sub sub, |a, b| a & !b);

/// What an instruction destroys besides its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clobbers {
    None,
    Call,
    /// A barrier that stores a reference.
    Barrier,
    /// A barrier that copies a reference and advances both addresses.
    CopyBarrier,
}

/// The registers of a target, as the allocator sees them.
pub struct RegisterFile {
    pub allocatable: RegSet,
    /// What satisfies an operand that only the shorter encodings can name.
    pub low: RegSet,
    /// Callee-saved.
    pub preserved: RegSet,
    /// The order in which to start using callee-saved registers.
    pub preserved_order: &'static [Reg],
    /// How much of a callee-saved vector register is preserved.
    pub preserved_vector_bytes: u32,
    /// Indexed by [`Clobbers`].
    pub clobbers: [RegSet; 4],
}

/// The general registers that hold something for the collector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GcRegs {
    pub refs: u32,
    pub byrefs: u32,
}

impl GcRegs {
    #[inline]
    pub fn all(self) -> u32 {
        self.refs | self.byrefs
    }

    #[inline]
    pub fn clear(&mut self, bits: u32) {
        self.refs &= !bits;
        self.byrefs &= !bits;
    }

    /// Notes that a register that held nothing for the collector now holds a value of this type.
    #[inline]
    pub fn add(&mut self, reg: Reg, ty: Type) {
        self.refs |= u32::from(ty == Type::Ref) << reg.number();
        self.byrefs |= u32::from(ty == Type::ByRef) << reg.number();
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.clear(u32::from(reg.is(Class::General)) << reg.number());
    }

    #[inline]
    pub fn replace(&mut self, reg: Reg, ty: Type) {
        self.remove(reg);
        self.add(reg, ty);
    }

    /// `I64` for a register that is not reported.
    pub fn type_of(self, reg: Reg) -> Type {
        match reg.bit() {
            bit if !reg.is(Class::General) || self.all() & bit == 0 => Type::I64,
            bit if self.refs & bit != 0 => Type::Ref,
            _ => Type::ByRef,
        }
    }
}
