//! The portable vector operations. Each is a row of the target's table if there is one, else the target's own
//! composition of rows, else a composition that works everywhere. If all fail, the framework's IL does the work.

use smallvec::SmallVec;

use super::{Intrinsic, Lane, Meaning, Row, RowFlags, lane_bits, table};
use crate::ir::{BinaryOp, Builder, Cond, Flags, Function, Inst, Op, Type, Value};
use crate::isa::Target;

/// Builds operations on vectors of one size and lane type.
pub struct Vectors<'b, 'f> {
    pub builder: &'b mut Builder<'f>,
    pub target: Target,
    pub size: Type,
    pub lane: Lane,
}

impl Type {
    pub fn vector_of_size(size: u32) -> Option<Self> {
        [Self::V64, Self::V128, Self::V256, Self::V512].into_iter().find(|ty| ty.size() == size)
    }
}

impl Function {
    pub fn as_vector(&self, value: Value) -> Option<[u8; 64]> {
        match self[value].op {
            Op::Vector(constant) => Some(self.vectors[constant]),
            _ => None,
        }
    }

    /// The bytes of a constant of any type. A scalar comes first, and zeros follow.
    pub fn as_bytes(&self, value: Value) -> Option<[u8; 64]> {
        self.as_vector(value).or_else(|| {
            let mut bytes = [0; 64];
            bytes[..8].copy_from_slice(&self.scalar_bits(value)?.to_le_bytes());
            Some(bytes)
        })
    }

    /// The intrinsic that defines a value, if it has this meaning.
    pub fn as_meaning(&self, value: Value, meaning: Meaning) -> Option<Intrinsic> {
        match self[value].op {
            Op::Intrinsic(intrinsic) if intrinsic.meaning() == Some(meaning) => Some(intrinsic),
            _ => None,
        }
    }

    /// A vector constant whose lanes have the low bits of `bits(index)`.
    pub fn vector_of_lanes(&mut self, size: Type, lane: Lane, bits: impl Fn(usize) -> u64) -> Value {
        let mut bytes = [0; 64];
        let width = lane.size() as usize;
        for (index, slot) in bytes[..size.size() as usize].chunks_mut(width).enumerate() {
            slot.copy_from_slice(&bits(index).to_le_bytes()[..width]);
        }
        self.vector(size, bytes)
    }

    /// The bits of an integer or floating-point constant.
    pub fn scalar_bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Int(constant) => Some(constant as u64),
            Op::Float(bits) => Some(bits),
            _ => None,
        }
    }
}

impl<'f> Vectors<'_, 'f> {
    pub fn function(&mut self) -> &mut Function {
        self.builder.function
    }

    pub fn count(&self) -> usize {
        (self.size.size() / self.lane.size()) as usize
    }

    pub fn shaped(&mut self, size: Type, lane: Lane) -> Vectors<'_, 'f> {
        Vectors { builder: self.builder, target: self.target, size, lane }
    }

    pub fn with_lane(&mut self, lane: Lane) -> Vectors<'_, 'f> {
        self.shaped(self.size, lane)
    }

    /// The operations on half of such a vector.
    pub fn halved(&mut self) -> Option<Vectors<'_, 'f>> {
        Some(self.shaped(Type::vector_of_size(self.size.size() / 2)?, self.lane))
    }

    /// The constant with these bits in every lane.
    pub fn splat(&mut self, bits: u64) -> Value {
        self.builder.function.vector_of_lanes(self.size, self.lane, |_| bits)
    }

    pub fn sign_bits(&mut self) -> Value {
        self.splat(1 << (self.lane.size() * 8 - 1))
    }

    pub fn op(&mut self, meaning: Meaning, args: &[Value]) -> Option<Value> {
        self.op_at(meaning, args, 0)
    }

    /// An operation that takes an immediate.
    pub fn op_at(&mut self, meaning: Meaning, args: &[Value], immediate: u8) -> Option<Value> {
        let compose = table(self.target.architecture).compose;
        let shortcut = match meaning {
            Meaning::Select => self.blend(args),
            Meaning::Shuffle => self.shuffle_constant(args[0], args[1]),
            _ => None,
        };
        shortcut
            .or_else(|| compose(self, meaning, args, immediate))
            .or_else(|| self.row(meaning, args, immediate))
            .or_else(|| self.compose_anywhere(meaning, args))
    }

    /// A selection by the mask that its condition was made from, if it was.
    pub fn blend(&mut self, args: &[Value]) -> Option<Value> {
        let conversion = self.function().as_meaning(args[0], Meaning::MaskToVector)?;
        let mask = self.function()[args[0]].arg(0);
        self.with_lane(conversion.lane).row(Meaning::Blend, &[mask, args[1], args[2]], 0)
    }

    /// The operation, if it is a single row.
    pub fn row(&mut self, meaning: Meaning, args: &[Value], immediate: u8) -> Option<Value> {
        let ty = self.result_type(meaning)?;
        self.apply_row(Intrinsic::with_meaning(self.target, self.size, self.lane, meaning)?, args, immediate, ty)
    }

    /// A row by its method's name and operands, giving a value of type `ty`.
    pub fn named(&mut self, name: &str, operands: &str, args: &[Value], immediate: u8, ty: Type) -> Option<Value> {
        let wanted = |row: &Row| row.name == name && row.operands == operands;
        self.apply_row(Intrinsic::find(self.target, self.size, self.lane, wanted)?, args, immediate, ty)
    }

    fn apply_row(&mut self, mut intrinsic: Intrinsic, args: &[Value], immediate: u8, ty: Type) -> Option<Value> {
        if intrinsic.row().immediate.is_none() {
            intrinsic.immediate = immediate.into();
        }
        self.apply(intrinsic, args, ty)
    }

    /// Adds an intrinsic, converting between vectors and masks where its row wants or gives a mask.
    pub fn apply(&mut self, intrinsic: Intrinsic, args: &[Value], ty: Type) -> Option<Value> {
        let row = intrinsic.row();
        let mut operands = SmallVec::<[Value; 4]>::new();
        // Masks come before any tuple, which is one letter for several operands.
        let kinds = row.operands.bytes().filter(|&kind| kind != b'i').chain(std::iter::repeat(b'v'));
        for (kind, &arg) in kinds.zip(args) {
            let converts = kind == b'm' && self.builder.function[arg].ty != Type::Mask;
            operands.push(if converts { self.row(Meaning::VectorToMask, &[arg], 0)? } else { arg });
        }
        let op = Op::Intrinsic(intrinsic);
        let gives_mask = row.flags.contains(RowFlags::RETURNS_MASK);
        self.builder.function.has_masks |= gives_mask || ty == Type::Mask;
        let touches_memory = row.flags.intersects(RowFlags::READS_MEMORY | RowFlags::HAS_EFFECT);
        let flags = if touches_memory { Flags::VOLATILE | Flags::MAY_FAULT } else { Flags::empty() };
        if let Some(count) = row.several_results() {
            let value = self.builder.push_with_results(op, &operands, &[ty; Row::MOST_RESULTS][..count]);
            self.builder.function.insts[value].flags = flags;
            return Some(value);
        }
        let inst = self.builder.function.make(op, if gives_mask { Type::Mask } else { ty }, &operands).with(flags);
        let value = self.builder.fold(inst);
        if gives_mask && ty != Type::Mask { self.row(Meaning::MaskToVector, &[value], 0) } else { Some(value) }
    }

    fn result_type(&self, meaning: Meaning) -> Option<Type> {
        Some(match meaning {
            Meaning::GetLane => self.lane.ty().widened(),
            Meaning::UpperHalf => Type::vector_of_size(self.size.size() / 2)?,
            Meaning::SignBits | Meaning::AllSet | Meaning::AnySet => Type::I32,
            Meaning::VectorToMask => Type::Mask,
            Meaning::MaskBits => Type::I64,
            _ => self.size,
        })
    }

    /// The same register as another type.
    pub fn reinterpret(&mut self, value: Value, ty: Type) -> Option<Value> {
        if self.builder.function[value].ty == ty {
            return Some(value);
        }
        self.apply(Intrinsic::with_meaning(self.target, self.size, self.lane, Meaning::Reinterpret)?, &[value], ty)
    }

    pub fn lower_half(&mut self, vector: Value) -> Option<Value> {
        self.reinterpret(vector, Type::vector_of_size(self.size.size() / 2)?)
    }

    pub fn join_halves(&mut self, lower: Value, upper: Value) -> Option<Value> {
        let wide = self.reinterpret(lower, self.size)?;
        self.op(Meaning::WithUpperHalf, &[wide, upper])
    }

    pub fn lane_of(&mut self, vector: Value, index: usize) -> Option<Value> {
        self.op_at(Meaning::GetLane, &[vector], index as u8)
    }

    /// A vector of these lanes. If there are too few, the others are undefined.
    pub fn build(&mut self, lanes: &[Value]) -> Option<Value> {
        let function = &mut *self.builder.function;
        if let Some(bits) = lanes.iter().map(|&lane| function.scalar_bits(lane)).collect::<Option<Vec<_>>>() {
            return Some(function.vector_of_lanes(self.size, self.lane, |index| bits.get(index).copied().unwrap_or(0)));
        }
        let half = self.count() / 2;
        if self.size > Type::V128 && lanes.len() > half {
            let lower = self.halved()?.build(&lanes[..half])?;
            let upper = self.halved()?.build(&lanes[half..])?;
            return self.join_halves(lower, upper);
        }
        // Where most lanes are constants, those come from memory at once.
        let function = &mut *self.builder.function;
        let known: SmallVec<[_; 16]> = lanes.iter().map(|&lane| function.scalar_bits(lane)).collect();
        let is_mostly_known = known.iter().flatten().count() > 1;
        let first = if is_mostly_known {
            function.vector_of_lanes(self.size, self.lane, |index| known.get(index).copied().flatten().unwrap_or(0))
        } else {
            self.op(Meaning::FromScalar, &lanes[..1])?
        };
        let is_missing = |&index: &usize| if is_mostly_known { known[index].is_none() } else { index > 0 };
        (0..lanes.len())
            .filter(is_missing)
            .try_fold(first, |vector, index| self.op_at(Meaning::SetLane, &[vector, lanes[index]], index as u8))
    }

    /// Shifts by a scalar, modulo the lane's width. `meaning` is one of the shifts by an immediate.
    pub fn shift(&mut self, meaning: Meaning, vector: Value, count: Value) -> Option<Value> {
        let mask = self.lane.size() * 8 - 1;
        let integer = if meaning == Meaning::ShiftRight { Lane::signed } else { Lane::unsigned };
        let mut integers = self.with_lane(integer(self.lane.size()));
        if let Some(count) = integers.function().as_int(count) {
            let count = (count as u32 & mask) as u8;
            return if count == 0 { Some(vector) } else { integers.op_at(meaning, &[vector], count) };
        }
        let mask = integers.function().int(Type::I32, mask.into());
        let count = integers.builder.binary(BinaryOp::And, Type::I32, count, mask);
        let by_scalar = match meaning {
            Meaning::ShiftLeft => Meaning::ShiftLeftBy,
            Meaning::ShiftRight => Meaning::ShiftRightBy,
            _ => Meaning::UnsignedShiftRightBy,
        };
        integers.op(by_scalar, &[vector, count])
    }

    /// The sum of the lanes. Floats are added in pairs, in the order that the framework's own code uses.
    pub fn sum(&mut self, vector: Value) -> Option<Value> {
        let ty = self.lane.ty().widened();
        if self.size > Type::V128 {
            let lower = self.lower_half(vector)?;
            let upper = self.op(Meaning::UpperHalf, &[vector])?;
            let mut half = self.halved()?;
            if !half.lane.is_float() {
                return half.op(Meaning::Add, &[lower, upper]).and_then(|both| half.sum(both));
            }
            let lower = half.sum(lower)?;
            let upper = half.sum(upper)?;
            return Some(self.builder.binary(BinaryOp::Add, ty, lower, upper));
        }
        // With no instruction for that, each round adds to every lane its neighbour at twice the distance of the round before.
        let (size, lane) = (self.size, self.lane);
        let sums = (0..self.count().ilog2()).try_fold(vector, |sums, round| {
            if let Some(pairs) = self.op(Meaning::AddPairs, &[sums, sums]) {
                return Some(pairs);
            }
            let neighbours = self.function().vector_of_lanes(size, lane, |index| index as u64 ^ 1 << round);
            self.op(Meaning::Shuffle, &[sums, neighbours]).and_then(|moved| self.op(Meaning::Add, &[sums, moved]))
        })?;
        self.lane_of(sums, 0)
    }

    /// Whether an integer with a bit per lane has all of them, or any.
    pub fn test_bits(&mut self, meaning: Meaning, bits: Value, lanes: usize) -> Value {
        let ty = self.builder.function[bits].ty;
        let (cond, expected) =
            if meaning == Meaning::AllSet { (Cond::Eq, u64::MAX >> (64 - lanes)) } else { (Cond::Ne, 0) };
        let expected = self.function().int(ty, expected as i64);
        self.builder.compare(cond, bits, expected)
    }

    /// The lane that each lane of a shuffle comes from, or `None` if its index is out of range.
    pub fn constant_indices(&mut self, indices: Value) -> Option<Vec<Option<usize>>> {
        let bytes = self.function().as_vector(indices)?;
        let count = self.count();
        let source = |index: &[u8]| {
            Some(usize::from(index[0])).filter(|&low| low < count && index[1..].iter().all(|&byte| byte == 0))
        };
        Some(bytes.chunks(self.lane.size() as usize).take(count).map(source).collect())
    }

    fn shuffle_constant(&mut self, vector: Value, indices: Value) -> Option<Value> {
        let bytes = self.function().as_vector(vector)?;
        let sources = self.constant_indices(indices)?;
        let (size, lane) = (self.size, self.lane);
        Some(
            self.function()
                .vector_of_lanes(size, lane, |index| sources[index].map_or(0, |it| lane_bits(&bytes, lane, it))),
        )
    }

    /// [`Meaning::Narrow`] of integers, after clamping them to the narrow type.
    pub fn narrow_saturating(&mut self, lower: Value, upper: Value) -> Option<Value> {
        let is_signed = self.lane.is_signed();
        let highest = (1 << (self.lane.size() * 4 - u32::from(is_signed))) - 1;
        let [high, low] = [highest, !highest].map(|bits| self.splat(bits));
        let mut clamp = |wide| {
            let capped = self.op(Meaning::Min, &[wide, high])?;
            if is_signed { self.op(Meaning::Max, &[capped, low]) } else { Some(capped) }
        };
        let clamped = [clamp(lower)?, clamp(upper)?];
        self.op(Meaning::Narrow, &clamped)
    }

    fn saturate(&mut self, meaning: Meaning, a: Value, b: Value) -> Option<Value> {
        use Meaning::*;
        let adds = meaning == AddSaturate;
        let plain = if adds { Add } else { Sub };
        if !self.lane.is_signed() {
            let room = if adds { self.op(Not, &[a])? } else { a };
            return self.op(Min, &[b, room]).and_then(|step| self.op(plain, &[a, step]));
        }
        let sign_position = (self.lane.size() * u8::BITS - 1) as u8;
        let wrapped = self.op(plain, &[a, b])?;
        let differences = [self.op(Xor, &[a, wrapped])?, self.op(Xor, &[a, b])?];
        let overflows = self.op(if adds { AndNot } else { And }, &differences)?;
        let overflows = self.op_at(ShiftRight, &[overflows], sign_position)?;
        let highest = self.splat((1 << sign_position) - 1);
        let limit = self.op_at(ShiftRight, &[a], sign_position).and_then(|sign| self.op(Xor, &[sign, highest]))?;
        self.op(Select, &[overflows, limit, wrapped])
    }

    fn compose_anywhere(&mut self, meaning: Meaning, args: &[Value]) -> Option<Value> {
        use Meaning::*;
        let a = *args.first()?;
        let lane = self.lane;
        match meaning {
            Not => {
                let ones = self.splat(u64::MAX);
                self.op(Xor, &[a, ones])
            }
            Neg | Abs if lane.is_float() => {
                let sign = self.sign_bits();
                self.op(if meaning == Neg { Xor } else { AndNot }, &[a, sign])
            }
            Neg => {
                let zero = self.splat(0);
                self.op(Sub, &[zero, a])
            }
            Abs if !lane.is_signed() => Some(a),
            Abs => self.op(Neg, &[a]).and_then(|negated| self.op(Max, &[a, negated])),
            Min | Max if !lane.is_float() => {
                let greater = self.op(Greater, args)?;
                self.op(Select, &if meaning == Max { [greater, a, args[1]] } else { [greater, args[1], a] })
            }
            Greater if !lane.is_float() && !lane.is_signed() => {
                let sign = self.sign_bits();
                let flipped = [self.op(Xor, &[a, sign])?, self.op(Xor, &[args[1], sign])?];
                self.with_lane(Lane::signed(lane.size())).op(Greater, &flipped)
            }
            GreaterOrEqual if !lane.is_float() => match self.row(Max, args, 0) {
                Some(larger) => self.op(Equal, &[larger, a]),
                None => self.op(Greater, &[args[1], a]).and_then(|less| self.op(Not, &[less])),
            },
            Select => {
                let parts = [self.op(And, &[args[1], a])?, self.op(AndNot, &[args[2], a])?];
                self.op(Or, &parts)
            }
            Floor | Ceiling | Round | Truncate if !lane.is_float() => Some(a),
            FromScalar if lane.is_float() => self.reinterpret(a, self.size),
            AddSaturate | SubSaturate if !lane.is_float() => self.saturate(meaning, a, args[1]),
            MultiplyAdd if !lane.is_float() => {
                self.op(Mul, &args[..2]).and_then(|product| self.op(Add, &[product, args[2]]))
            }
            ShuffleNative => self.op(Shuffle, args),
            Shuffle if lane.size() > 1 => {
                let (size, width) = (self.size, lane.size() as usize);
                let sources = self.constant_indices(args[1])?;
                let source =
                    |byte: usize| sources[byte / width].map_or(u64::MAX, |it| (it * width + byte % width) as u64);
                let indices = self.function().vector_of_lanes(size, Lane::U8, source);
                self.with_lane(Lane::U8).op(Shuffle, &[a, indices])
            }
            _ => None,
        }
    }
}

impl Inst {
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        match self.op {
            Op::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        }
    }
}
