//! Vector and hardware intrinsics, driven by one table per architecture.
//!
//! A [`Row`] gives an intrinsic's instruction sets, name, operands, instruction per lane type, category and flags. The
//! importer finds rows by name; the portable vector operations find them by [`Meaning`], which also drives folding;
//! and the back end encodes them by their category. In the IR every one is an [`Op::Intrinsic`](crate::ir::Op).

mod fold;
mod portable;

pub use self::fold::{lane_bits, simplify};
pub use self::portable::Vectors;
use crate::ir::{Function, Inst, Type, Value};
use crate::isa::{Architecture, Category, Features, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Lane {
    pub const ALL: [Self; 10] = {
        use Lane::*;
        [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64]
    };

    /// How one lane is loaded and stored.
    pub const fn ty(self) -> Type {
        use Type::*;
        [I8, U8, I16, U16, I32, I32, I64, I64, F32, F64][self as usize]
    }

    pub const fn size(self) -> u32 {
        self.ty().size()
    }

    pub const fn is_float(self) -> bool {
        self.ty().is_float()
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn signed(size: u32) -> Self {
        Self::ALL[2 * size.ilog2() as usize]
    }

    pub const fn unsigned(size: u32) -> Self {
        Self::ALL[2 * size.ilog2() as usize + 1]
    }

    pub const fn bit(self) -> u16 {
        1 << self as u16
    }

    pub fn of(ty: Type) -> Option<Self> {
        Self::ALL.into_iter().find(|lane| lane.ty() == ty)
    }
}

/// What an intrinsic computes, where that is the same on every architecture. Operands are vectors unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Add,
    Sub,
    Mul,
    Div,
    /// The sums of neighbouring lanes: those of the first operand, then those of the second.
    AddPairs,
    AddSaturate,
    SubSaturate,
    Neg,
    Abs,
    Sqrt,
    /// On floats, `Min` and `Max` give whatever the hardware makes of NaN and of signed zeros.
    Min,
    Max,
    /// The minimum or maximum of floats as IEEE 754 defines it. The immediate is an [`Extremum`].
    FloatExtremum,
    /// `a * b + c`, rounded once.
    MultiplyAdd,
    Floor,
    Ceiling,
    Round,
    Truncate,
    And,
    Or,
    Xor,
    /// `a & !b`
    AndNot,
    Not,
    /// Comparisons give all ones or all zeros in each lane.
    Equal,
    Greater,
    GreaterOrEqual,
    /// `[condition, if_set, if_clear]`, bit by bit.
    Select,
    /// `[mask, if_set, if_clear]`, lane by lane.
    Blend,
    /// Shifts by the immediate, which is at least one and below the lane's width.
    ShiftLeft,
    ShiftRight,
    UnsignedShiftRight,
    /// `[vector, count]`, by a scalar that is below the lane's width.
    ShiftLeftBy,
    ShiftRightBy,
    UnsignedShiftRightBy,
    /// `[vector, counts]` A count that is not below the lane's width gives zero.
    ShiftLeftByLanes,
    /// `[scalar]` into every lane.
    Broadcast,
    /// `[scalar]` into the first lane. The others are undefined.
    FromScalar,
    /// The lane that the immediate names, extended as a load would.
    GetLane,
    /// `[vector, scalar]`, at the immediate.
    SetLane,
    /// The same register as another type: a float as a vector, or a vector of another size. New bytes are undefined.
    Reinterpret,
    UpperHalf,
    /// `[vector, half]`
    WithUpperHalf,
    /// The highest bit of each lane, as an integer.
    SignBits,
    /// Whether all, or any, of the lanes of a comparison's result are set.
    AllSet,
    AnySet,
    /// `[lower, upper]` with each lane truncated to half its width. The lane type is the wide one.
    Narrow,
    /// Extends the lanes of one half to twice their width. The lane type is the narrow one.
    WidenLower,
    WidenUpper,
    /// Converts integers, whose type is the lane type.
    ToFloat,
    /// Converts floats, whose type is the lane type, to signed integers. It saturates, and NaN gives zero.
    ToInteger,
    ToIntegerNative,
    /// The same to unsigned integers.
    ToUnsigned,
    ToUnsignedNative,
    /// `[lanes, indices]` An index out of range gives zero.
    Shuffle,
    /// The same, but an index out of range gives whatever the hardware does.
    ShuffleNative,
    MaskToVector,
    VectorToMask,
    /// `[mask]` as an `I64`, one bit per lane.
    MaskBits,
}

bitflags::bitflags! {
    /// Which of two floats is chosen. With none of these it is the lesser, or a NaN if there is one.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Extremum: u8 {
        const GREATER = 1;
        const MAGNITUDE = 1 << 1;
        /// A NaN is chosen only if both are.
        const NUMBER = 1 << 2;
    }
}

impl Extremum {
    /// For the name of a method such as `MaxMagnitudeNumber`.
    pub fn named(method: &str) -> Option<Self> {
        let (order, rest) = match method.split_at_checked("Min".len())? {
            ("Min", rest) => (Self::empty(), rest),
            ("Max", rest) => (Self::GREATER, rest),
            _ => return None,
        };
        match rest {
            "" => Some(order),
            "Number" => Some(order | Self::NUMBER),
            "Magnitude" => Some(order | Self::MAGNITUDE),
            "MagnitudeNumber" => Some(order | Self::MAGNITUDE | Self::NUMBER),
            _ => None,
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct RowFlags: u16 {
        /// Its first two operands can change places.
        const COMMUTATIVE = 1;
        /// The instruction takes the operands of the method the other way round.
        const SWAPPED = 1 << 1;
        /// The instruction gives a mask, which the method returns as a vector.
        const RETURNS_MASK = 1 << 2;
        const READS_MEMORY = 1 << 3;
        /// It writes memory, may throw, or must stay for another reason.
        const HAS_EFFECT = 1 << 4;
        /// A second result of the first one's type: the other half of a tuple, or what a last pointer operand receives.
        const TWO_RESULTS = 1 << 5;
        /// The lane type is that of the result, or of the second operand, and not that of the first.
        const LANE_OF_RESULT = 1 << 6;
        const LANE_OF_SECOND = 1 << 7;
        /// It is an ordinary load or store of a whole vector.
        const PLAIN_ACCESS = 1 << 8;
    }
}

/// Which values of an immediate operand there are. A method whose immediate is no constant switches over them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediates {
    AnyByte,
    /// A count of bits. All from the lane's width up act alike.
    BitCount,
    /// A count of bytes. All from two 128-bit vectors' worth up act alike.
    ByteCount,
    /// It picks a lane of a 128-bit vector, and its other bits are ignored.
    LaneIndex,
    /// It picks a large part of a wider vector, and its other bits are ignored.
    PartIndex,
    /// A bit for each valid number. The method throws for any other.
    Among(u32),
}

impl Immediates {
    pub fn refuses(self, immediate: u8) -> bool {
        matches!(self, Self::Among(valid) if valid.unbounded_shr(immediate.into()) & 1 == 0)
    }

    /// The bits that the instruction looks at, and how many values of them differ. Any higher value acts as the last.
    pub fn distinct(self, lane: Lane) -> (u16, u16) {
        const BYTE: u16 = u8::MAX as u16;
        let lane = lane.size() as u16;
        let vector = Type::V128.size() as u16;
        let picks = |count: u16| (count - 1, count);
        match self {
            Self::AnyByte => picks(BYTE + 1),
            Self::BitCount => (BYTE, 8 * lane + 1),
            Self::ByteCount => (BYTE, 2 * vector + 1),
            Self::LaneIndex => picks(vector / lane),
            Self::PartIndex => picks(Type::V512.size() as u16 / vector),
            Self::Among(valid) => (BYTE, valid.ilog2() as u16 + 2),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The [`InstructionSet::family`] of each class that has the method.
    pub families: u32,
    /// The method's name; empty if only the portable operations use the row.
    pub name: &'static str,
    /// A letter for each of the method's operands: `v`ector, `m`ask (a vector to the method), `s`calar, `p`ointer or
    /// `i`mmediate. Immediates are not operands in the IR. A digit is a tuple of so many vectors, which the IR lists one
    /// by one. To tell overloads apart: `u` is an unsigned scalar; `B`, `H` and `W` point to 1, 2 and 4 bytes; and a
    /// vector's lanes differ from the first operand's in `w`idth, or are of any `o`ther type, or are `d`oublewords
    /// or `q`uadwords.
    pub operands: &'static str,
    /// The [`Lane::bit`] of each lane type that it has an instruction for.
    pub lanes: u16,
    pub category: Category,
    pub flags: RowFlags,
    /// An immediate that the name implies.
    pub immediate: Option<u8>,
    pub immediates: Immediates,
    pub meaning: Option<Meaning>,
}

impl Row {
    pub const MOST_RESULTS: usize = 4;

    pub const fn with(mut self, flags: RowFlags) -> Self {
        self.flags = self.flags.union(flags);
        self
    }

    pub const fn immediate(mut self, immediate: u8) -> Self {
        self.immediate = Some(immediate);
        self
    }

    pub const fn taking(mut self, immediates: Immediates) -> Self {
        self.immediates = immediates;
        self
    }

    pub const fn means(mut self, meaning: Meaning) -> Self {
        self.meaning = Some(meaning);
        self
    }

    /// How many results it has, if that is more than one.
    pub fn several_results(&self) -> Option<usize> {
        if self.flags.contains(RowFlags::TWO_RESULTS) { Some(2) } else { self.category.tuple_results() }
    }

    pub const fn has_lane(&self, lane: Lane) -> bool {
        self.lanes & lane.bit() != 0
    }

    pub fn has_immediate(&self) -> bool {
        self.immediate.is_some() || self.operands.contains('i')
    }
}

/// A class of hardware intrinsics. Its nested classes go with it unless they are listed.
pub struct InstructionSet {
    /// `Outer` or `Outer+Nested`.
    pub class: &'static str,
    /// What a target needs to have it; `None` if jit-core has no rows for it.
    pub needs: Option<Features>,
    /// Its bit in [`Row::families`].
    pub family: u32,
    /// The runtime's name for it, by which the host machine may have it even if the target does not.
    pub on_host: Option<jit_ee::Isa>,
}

/// All that the rest of the compiler needs of one architecture's intrinsics.
pub struct Table {
    pub namespace: &'static str,
    pub sets: &'static [InstructionSet],
    pub rows: &'static [Row],
    /// The first rows, up to the last that has a meaning: see [`with_meanings`].
    pub portable: &'static [Row],
    /// Whether the target can encode a row's instruction for this lane type and vector type.
    pub can_encode: fn(Target, &Row, Lane, Type) -> bool,
    /// Builds a portable operation that no single row does.
    pub compose: fn(&mut Vectors, Meaning, &[Value], u8) -> Option<Value>,
    /// Folds a row that has no meaning.
    pub fold: fn(&mut Function, &Inst, Intrinsic) -> Option<Value>,
}

/// The shortest start of a table that holds all its rows with a meaning.
pub const fn with_meanings(mut rows: &[Row]) -> &[Row] {
    while let [rest @ .., Row { meaning: None, .. }] = rows {
        rows = rest;
    }
    rows
}

pub fn table(architecture: Architecture) -> &'static Table {
    architecture.describe().intrinsics
}

/// Whether the namespace holds the hardware intrinsics of some architecture.
pub fn is_hardware_namespace(namespace: &str) -> bool {
    Architecture::ALL.iter().any(|&architecture| table(architecture).namespace == namespace)
}

/// The IR's one node for all intrinsics.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Intrinsic {
    pub architecture: Architecture,
    /// The row's number in its table.
    pub id: u16,
    /// The widest vector that it touches, or `Void`.
    pub size: Type,
    pub lane: Lane,
    /// The immediate operand. If there are two, the second is in the upper byte.
    pub immediate: u16,
}

impl Intrinsic {
    pub fn row(self) -> &'static Row {
        &table(self.architecture).rows[usize::from(self.id)]
    }

    pub fn meaning(self) -> Option<Meaning> {
        self.row().meaning
    }

    /// The first row that `wanted` accepts and that the target can encode for this size and lane type.
    pub fn find(target: Target, size: Type, lane: Lane, wanted: impl Fn(&Row) -> bool) -> Option<Self> {
        Self::find_among(table(target.architecture).rows, target, size, lane, wanted)
    }

    pub fn with_meaning(target: Target, size: Type, lane: Lane, meaning: Meaning) -> Option<Self> {
        Self::find_among(table(target.architecture).portable, target, size, lane, |row| row.meaning == Some(meaning))
    }

    /// `rows` is a start of the target's table.
    fn find_among(rows: &[Row], target: Target, size: Type, lane: Lane, wanted: impl Fn(&Row) -> bool) -> Option<Self> {
        let table = table(target.architecture);
        let encodes = |row: &Row| row.has_lane(lane) && (table.can_encode)(target, row, lane, size);
        let id = rows.iter().position(|row| wanted(row) && encodes(row))?;
        let immediate = table.rows[id].immediate.unwrap_or(0).into();
        Some(Self { architecture: target.architecture, id: id as u16, size, lane, immediate })
    }
}

impl std::fmt::Debug for Intrinsic {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.row() {
            Row { name: "", meaning: Some(meaning), .. } => write!(out, "{meaning:?}")?,
            row => out.write_str(row.name)?,
        }
        write!(out, " {:?} of {:?}", self.size, self.lane)?;
        if self.row().has_immediate() { write!(out, " #{}", self.immediate) } else { Ok(()) }
    }
}
