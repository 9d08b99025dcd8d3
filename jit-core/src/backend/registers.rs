//! Physical registers, and sets of them.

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
        const CLASSES: [Class; Type::Mask as usize + 1] = {
            let mut classes = [Class::General; _];
            let mut ty = Type::F32 as usize;
            while ty < classes.len() {
                classes[ty] = if ty == Type::Mask as usize { Class::Mask } else { Class::Vector };
                ty += 1;
            }
            classes
        };
        CLASSES[ty as usize]
    }

    /// Every register of the class.
    #[inline]
    pub const fn all(self) -> RegSet {
        const SETS: [RegSet; 3] = [RegSet::new(!0, 0, 0), RegSet::new(0, !0, 0), RegSet::new(0, 0, !0)];
        SETS[self as usize]
    }
}

/// A class, and a hardware number below 32.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reg(u8);

impl Reg {
    pub const NONE: Self = Self(Self::LIMIT as u8 - 1);
    /// An upper bound on [`Self::index`].
    pub const LIMIT: usize = 128;

    #[inline]
    pub const fn new(class: Class, number: u8) -> Self {
        Self((class as u8) << 5 | number)
    }

    #[inline]
    pub const fn from_code(code: u32) -> Self {
        Self(code as u8)
    }

    #[inline]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::LIMIT
    }

    /// The same number as [`Self::index`], without the masking that spares a table its bounds check. For a general
    /// register it is the hardware number.
    #[inline]
    pub const fn code(self) -> u32 {
        self.0 as u32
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
        self.0 as usize >> 5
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

/// General and vector registers share a word, which is all that most operations touch. [`Reg::NONE`] is in no set, and
/// may be inserted to no effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet {
    common: u64,
    masks: u32,
}

impl RegSet {
    pub const EMPTY: Self = Self::new(0, 0, 0);
    const FIRST_MASK: u8 = Reg::new(Class::Mask, 0).0;

    pub const fn new(general: u32, vector: u32, masks: u32) -> Self {
        Self { common: general as u64 | (vector as u64) << 32, masks }
    }

    #[inline]
    pub fn of(&self, class: Class) -> u32 {
        if class == Class::Mask { self.masks } else { (self.common >> (32 * class as u32)) as u32 }
    }

    #[inline(always)]
    fn mask_bit(reg: Reg) -> u32 {
        std::hint::cold_path();
        1u64.wrapping_shl(reg.0.into()) as u32
    }

    #[inline(always)]
    pub fn contains(&self, reg: Reg) -> bool {
        if reg.0 < Self::FIRST_MASK { self.common >> reg.0 & 1 != 0 } else { self.masks & Self::mask_bit(reg) != 0 }
    }

    #[inline(always)]
    pub fn insert(&mut self, reg: Reg) {
        if reg.0 < Self::FIRST_MASK { self.common |= 1 << reg.0 } else { self.masks |= Self::mask_bit(reg) }
    }

    #[inline(always)]
    pub fn remove(&mut self, reg: Reg) {
        if reg.0 < Self::FIRST_MASK { self.common &= !(1 << reg.0) } else { self.masks &= !Self::mask_bit(reg) }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.common == 0 && self.masks == 0
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.common.count_ones() + self.masks.count_ones()
    }

    #[inline(always)]
    pub fn first(self) -> Option<Reg> {
        self.into_iter().next()
    }
}

/// Takes the lowest register out of the set.
impl Iterator for RegSetIter {
    type Item = Reg;

    #[inline(always)]
    fn next(&mut self) -> Option<Reg> {
        let RegSet { common, masks } = &mut self.0;
        if *common != 0 {
            return Some(Reg(std::mem::replace(common, *common & (*common - 1)).trailing_zeros() as u8));
        }
        (*masks != 0)
            .then(|| Reg::new(Class::Mask, std::mem::replace(masks, *masks & (*masks - 1)).trailing_zeros() as u8))
    }
}

pub struct RegSetIter(RegSet);

impl IntoIterator for RegSet {
    type Item = Reg;
    type IntoIter = RegSetIter;

    #[inline(always)]
    fn into_iter(self) -> RegSetIter {
        RegSetIter(self)
    }
}

macro_rules! set_operator {
    ($name:ident $method:ident, |$a:ident, $b:ident| $word:expr) => {
        impl std::ops::$name for RegSet {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                let word = |$a: u64, $b: u64| $word;
                let masks = word(self.masks.into(), other.masks.into()) as u32;
                Self { common: word(self.common, other.common), masks }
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

impl Clobbers {
    /// Whether only callee-saved general registers survive it.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Barrier)
    }
}

/// The registers of a target, as the allocator sees them.
pub struct RegisterFile {
    pub allocatable: RegSet,
    /// The registers for instructions whose encoding cannot name them all.
    pub low: RegSet,
    /// The callee-saved registers.
    pub preserved: RegSet,
    /// The order in which to start using callee-saved registers.
    pub preserved_order: &'static [Reg],
    /// How much of a callee-saved vector register is preserved.
    pub preserved_vector_bytes: u32,
    /// The registers that each kind of [`Clobbers`] destroys.
    pub clobbers: [RegSet; 4],
}

/// The general registers that hold something for the collector: byrefs in the lower half, references in the upper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GcRegs(pub u64);

impl GcRegs {
    const BYREF: u64 = 1;
    const REF: u64 = 1 << 32;
    const EITHER: u64 = Self::BYREF | Self::REF;
    /// For each type, the half that it is reported in.
    const HALVES: [u64; Type::Mask as usize + 1] = {
        let mut halves = [0; _];
        halves[Type::Ref as usize] = !0 << 32;
        halves[Type::ByRef as usize] = !0 >> 32;
        halves
    };
    /// For each register, its bit in both halves, or nothing unless it is a general one.
    const BITS: [u64; 1 << u8::BITS] = {
        let mut bits = [0; _];
        let mut number = 0;
        while number < 32 {
            bits[number] = Self::EITHER << number;
            number += 1;
        }
        bits
    };

    #[inline]
    pub fn all(self) -> u32 {
        (self.0 | self.0 >> 32) as u32
    }

    #[inline]
    #[must_use]
    pub fn among(self, bits: u32) -> Self {
        Self(self.0 & (u64::from(bits) * Self::EITHER))
    }

    /// Notes that a register now holds a value of this type.
    #[inline(always)]
    pub fn set(&mut self, reg: Reg, ty: Type) {
        self.0 ^= (self.0 ^ Self::HALVES[ty as usize]) & Self::BITS[usize::from(reg.0)];
    }

    /// What a register is reported as, or `I64` if it is not reported.
    #[inline]
    pub fn type_of(self, reg: Reg) -> Type {
        match self.0 & Self::BITS[usize::from(reg.0)] {
            0 => Type::I64,
            Self::BYREF..Self::REF => Type::ByRef,
            _ => Type::Ref,
        }
    }
}
