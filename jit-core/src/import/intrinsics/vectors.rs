//! `Vector64` to `Vector512` and `Vector<T>`. Only the primitive operations are expanded; the framework's IL builds the
//! others from them, as it does `Vector2`, `Vector3` and `Vector4`.

use jit_ee::{ArgList, CorInfoType};
use smallvec::SmallVec;

use super::Expanded;
use crate::error::Result;
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::types::{StructId, Ty, lane_of};
use crate::ir::{Cond, Place, Type, Value};
use crate::simd::{Extremum, Lane, Meaning, Vectors};

/// A parameter or the result of an intrinsic.
#[derive(Clone, Copy)]
pub struct Operand {
    /// `Void` for none, and for a struct that is no vector.
    pub ty: Type,
    /// Of a vector's lanes, or of a number.
    pub lane: Option<Lane>,
    pub is_pointer: bool,
    pub position: ArgList,
    /// Set for a tuple of vectors, of which `ty` and `lane` then describe each.
    pub tuple: Option<(StructId, u8)>,
}

type Operands = SmallVec<[Operand; 4]>;

/// The methods that are one operation on their arguments, of which a scalar goes into every lane.
const LANEWISE: &[(&[&str], Meaning)] = &[
    (&["op_Addition", "Add"], Meaning::Add),
    (&["op_Subtraction", "Subtract"], Meaning::Sub),
    (&["op_Multiply", "Multiply"], Meaning::Mul),
    (&["op_Division", "Divide"], Meaning::Div),
    (&["op_BitwiseAnd", "BitwiseAnd"], Meaning::And),
    (&["op_BitwiseOr", "BitwiseOr"], Meaning::Or),
    (&["op_ExclusiveOr", "Xor"], Meaning::Xor),
    (&["op_OnesComplement", "OnesComplement"], Meaning::Not),
    (&["op_UnaryNegation", "Negate"], Meaning::Neg),
    (&["AndNot"], Meaning::AndNot),
    (&["ConditionalSelect"], Meaning::Select),
    (&["Abs"], Meaning::Abs),
    (&["Sqrt", "SquareRoot"], Meaning::Sqrt),
    (&["MinNative"], Meaning::Min),
    (&["MaxNative"], Meaning::Max),
    (&["AddSaturate"], Meaning::AddSaturate),
    (&["SubtractSaturate"], Meaning::SubSaturate),
    (&["FusedMultiplyAdd", "MultiplyAddEstimate"], Meaning::MultiplyAdd),
    (&["Floor"], Meaning::Floor),
    (&["Ceiling"], Meaning::Ceiling),
    (&["Truncate"], Meaning::Truncate),
    (&["Narrow"], Meaning::Narrow),
    (&["WidenLower"], Meaning::WidenLower),
    (&["WidenUpper"], Meaning::WidenUpper),
    (&["ConvertToSingle", "ConvertToDouble"], Meaning::ToFloat),
    (&["ConvertToInt32", "ConvertToInt64"], Meaning::ToInteger),
    (&["ConvertToInt32Native", "ConvertToInt64Native"], Meaning::ToIntegerNative),
    (&["ConvertToUInt32", "ConvertToUInt64"], Meaning::ToUnsigned),
    (&["ConvertToUInt32Native", "ConvertToUInt64Native"], Meaning::ToUnsignedNative),
    (&["ExtractMostSignificantBits"], Meaning::SignBits),
    (&["GetUpper"], Meaning::UpperHalf),
    (&["WithUpper"], Meaning::WithUpperHalf),
];

/// The name, the comparison, and the order in which that takes the method's operands.
const COMPARISONS: &[(&str, Meaning, [usize; 2])] = &[
    ("Equals", Meaning::Equal, [0, 1]),
    ("GreaterThan", Meaning::Greater, [0, 1]),
    ("GreaterThanOrEqual", Meaning::GreaterOrEqual, [0, 1]),
    ("LessThan", Meaning::Greater, [1, 0]),
    ("LessThanOrEqual", Meaning::GreaterOrEqual, [1, 0]),
];

impl Importer<'_, '_, '_> {
    fn operand(&self, ty: Ty, declared: CorInfoType, position: ArgList) -> Operand {
        let is_pointer = matches!(declared, CorInfoType::PTR | CorInfoType::BYREF);
        match ty {
            Ty::Scalar(ty) => Operand { ty, lane: lane_of(declared), is_pointer, position, tuple: None },
            Ty::Struct(ty) => Operand {
                ty: self.types[ty].vector.unwrap_or(Type::Void),
                lane: self.types[ty].lane,
                is_pointer,
                position,
                tuple: None,
            },
        }
    }

    /// The same, but it also sees the vectors in a tuple.
    pub(super) fn operand_or_tuple(&self, ty: Ty, declared: CorInfoType, position: ArgList) -> Operand {
        let plain = self.operand(ty, declared, position);
        let (Ty::Struct(id), Type::Void) = (ty, plain.ty) else { return plain };
        match &self.layout(id).nodes[..] {
            [_, members @ ..] if members.len() > 1 && members.iter().all(|member| member.ty.is_vector()) => {
                let lane =
                    self.types.lane_of_class(self.runtime.get_type_instantiation_argument(self.types[id].class, 0));
                Operand { ty: members[0].ty, lane, tuple: Some((id, members.len() as u8)), ..plain }
            }
            _ => plain,
        }
    }

    /// The parameters and the result of a static method, unless a parameter is a struct that is no supported vector.
    pub(super) fn vector_signature(
        &mut self,
        site: &CallSite,
        describe: fn(&Self, Ty, CorInfoType, ArgList) -> Operand,
    ) -> Result<Option<(Operands, Operand)>> {
        let sig = &site.info.sig;
        let mut operands = Operands::new();
        self.for_each_declared(sig, |this, declared| {
            operands.push(describe(this, declared.ty, declared.declared, declared.position));
            Ok(())
        })?;
        let result = self.result_of(sig)?.0;
        let result = describe(self, result, sig.ret_type(), ArgList::NULL);
        let is_known = |operand: &Operand| !operand.ty.is_vector() || operand.lane.is_some();
        let usable = !sig.has_this()
            && is_known(&result)
            && operands.iter().all(|operand| operand.ty != Type::Void && is_known(operand));
        Ok(usable.then_some((operands, result)))
    }

    /// The argument at a position on the stack, where it stays.
    pub(super) fn operand_value(&mut self, position: usize, operand: &Operand) -> Result<Value> {
        let value = self.value_of(self.stack[position])?;
        if operand.is_pointer && self.type_of(value).is_pointer_sized() {
            Ok(value)
        } else {
            self.coerce(value, operand.ty)
        }
    }

    pub(super) fn expand_vector(&mut self, class: &str, method: &str, site: &CallSite) -> Expanded {
        let target = match class {
            "Vector" | "Vector`1" => self.session.target,
            _ => self.session.target.for_fixed_size_vectors(),
        };
        if !target.has_simd() {
            return Ok(false);
        }
        if method == "get_IsHardwareAccelerated" {
            let accelerated = match class {
                "Vector64" => target.accelerates(Type::V64),
                "Vector256" => target.accelerates(Type::V256),
                "Vector512" => target.accelerates(Type::V512),
                _ => true,
            };
            return self.answer(0, accelerated.into());
        }
        if self.convert_small_vector(method, site)? {
            return Ok(true);
        }
        let Some((operands, result)) = self.vector_signature(site, Self::operand)? else { return Ok(false) };
        let owner = if class.ends_with("`1") { self.class_type(site.token.class).ok() } else { None };
        let owner = owner.map(|ty| self.operand(ty, CorInfoType::VALUECLASS, ArgList::NULL));
        // A selection's lanes are those of what it selects.
        let mut shapes = operands.iter().skip((method == "ConditionalSelect").into()).chain([&result]).chain(&owner);
        let Some(&Operand { ty: size, lane: Some(lane), .. }) = shapes.find(|operand| operand.ty.is_vector()) else {
            return Ok(false);
        };
        let first = self.top(operands.len())?;
        let args = (first..).zip(&operands).map(|(position, operand)| self.operand_value(position, operand));
        let args = args.collect::<Result<SmallVec<[Value; 4]>>>()?;
        if method.starts_with("Load") || method.starts_with("Store") {
            return self.access_vector(method, &args, size, lane);
        }
        let mut vectors = Vectors { builder: &mut self.emit(), target, size, lane };
        let Some(value) = operation(&mut vectors, method, &args, result) else { return Ok(false) };
        self.stack.truncate(first);
        let value = self.coerce(value, result.ty)?;
        self.produce(value)
    }

    fn access_vector(&mut self, method: &str, args: &[Value], size: Type, lane: Lane) -> Expanded {
        let (stored, address, index) = match (method, args) {
            ("Load" | "LoadUnsafe" | "LoadAligned" | "LoadAlignedNonTemporal", [address, index @ ..]) => {
                (None, *address, index)
            }
            ("Store" | "StoreUnsafe" | "StoreAligned" | "StoreAlignedNonTemporal", [vector, address, index @ ..]) => {
                (Some(*vector), *address, index)
            }
            _ => return Ok(false),
        };
        self.stack.truncate(self.stack.len() - args.len());
        let address = index.iter().fold(address, |address, &index| self.offset_by(address, index, lane.size()));
        let place = self.dereference(address, 0);
        match stored {
            Some(vector) => self.write(place, size.into(), vector.into()).map(|()| true),
            None => {
                let vector = self.read(place, size.into());
                self.produce(vector)
            }
        }
    }

    /// Between `Vector128<float>` and `Vector2` or `Vector3`, whose IL would write a vector in parts.
    fn convert_small_vector(&mut self, method: &str, site: &CallSite) -> Expanded {
        const THIRD_LANE: u8 = 2;
        let third_offset = i32::from(THIRD_LANE) * Type::F32.size() as i32;
        if !matches!(method, "AsVector128" | "AsVector128Unsafe" | "AsVector2" | "AsVector3") {
            return Ok(false);
        }
        let signature = self.signature(&site.info.sig)?;
        let target = self.session.target;
        let (&[Ty::Struct(from)], Ty::Struct(to)) = (&signature.params[..], signature.result) else { return Ok(false) };
        let from_size = self.types[from].size;
        let to_size = self.types[to].size;
        let full = Type::V128.size();
        if from_size < full && self.types[to].vector == Some(Type::V128) && self.types[from].vector.is_none() {
            let place = self.struct_place(self.peek(0)?, from)?;
            let pair = self.emit().load(place, Type::F64);
            let third = (from_size > Type::F64.size()).then(|| self.emit().load(place.at(third_offset), Type::F32));
            let mut v = Vectors { builder: &mut self.emit(), target, size: Type::V128, lane: Lane::F64 };
            let zero = v.function().float(Type::F64, 0.0);
            let vector = v.build(&[pair, zero][..if method.ends_with("Unsafe") { 1 } else { 2 }]).and_then(|vector| {
                third.map_or(Some(vector), |third| {
                    v.with_lane(Lane::F32).op_at(Meaning::SetLane, &[vector, third], THIRD_LANE)
                })
            });
            return vector.map_or(Ok(false), |vector| self.pop().and_then(|_| self.produce(vector)));
        }
        if to_size >= full || self.types[from].vector != Some(Type::V128) {
            return Ok(false);
        }
        let vector = self.value_of(self.peek(0)?)?;
        let mut v = Vectors { builder: &mut self.emit(), target, size: Type::V128, lane: Lane::F64 };
        let (Some(pair), Some(third)) =
            (v.lane_of(vector, 0), v.with_lane(Lane::F32).lane_of(vector, THIRD_LANE.into()))
        else {
            return Ok(false);
        };
        let local = self.temporary(to);
        self.emit().store(Place::local(local), Type::F64, pair);
        if to_size > Type::F64.size() {
            self.emit().store(Place::local(local).at(third_offset), Type::F32, third);
        }
        let item = self.take_temporary(to, local);
        self.pop().and_then(|_| self.produce(item))
    }
}

fn operation(v: &mut Vectors, method: &str, args: &[Value], result: Operand) -> Option<Value> {
    let lane = v.lane;
    let meaning = LANEWISE.iter().find(|(names, _)| names.contains(&method)).map(|row| row.1);
    let meaning = meaning.or(match (method, args.len()) {
        ("Min" | "MinNumber", _) if !lane.is_float() => Some(Meaning::Min),
        ("Max" | "MaxNumber", _) if !lane.is_float() => Some(Meaning::Max),
        ("Round", 1) => Some(Meaning::Round),
        _ => None,
    });
    if let Some(meaning) = meaning {
        let spread =
            |&arg: &Value| if v.function()[arg].ty.is_vector() { Some(arg) } else { v.op(Meaning::Broadcast, &[arg]) };
        let args = args.iter().map(spread).collect::<Option<SmallVec<[Value; 3]>>>()?;
        return v.op(meaning, &args);
    }
    match (method, args) {
        ("ShiftLeft", &[_, counts]) if v.function()[counts].ty.is_vector() => v.op(Meaning::ShiftLeftByLanes, args),
        ("op_LeftShift" | "ShiftLeft", &[a, count]) => shift(v, Meaning::ShiftLeft, a, count),
        ("op_UnsignedRightShift" | "ShiftRightLogical", &[a, count]) => shift(v, Meaning::UnsignedShiftRight, a, count),
        ("op_RightShift" | "ShiftRightArithmetic", &[a, count]) => shift(
            v,
            if lane.is_signed() || lane.is_float() { Meaning::ShiftRight } else { Meaning::UnsignedShiftRight },
            a,
            count,
        ),
        ("Sum", &[a]) => v.sum(a),
        ("Dot", &[_, _]) => v.op(Meaning::Mul, args).and_then(|products| v.sum(products)),
        ("Shuffle", &[_, _]) => v.op(Meaning::Shuffle, args),
        ("ShuffleNative", &[_, _]) => v.op(Meaning::ShuffleNative, args),
        ("NarrowWithSaturation", &[a, b]) if !lane.is_float() => v.narrow_saturating(a, b),
        (_, &[_, _]) if let Some(kind) = Extremum::named(method).filter(|_| lane.is_float()) => {
            v.op_at(Meaning::FloatExtremum, args, kind.bits())
        }
        (_, &[a, b]) if let Some(answer) = comparison(v, method, a, b) => Some(answer),
        _ => construction(v, method, args, result),
    }
}

fn shift(v: &mut Vectors, meaning: Meaning, vector: Value, count: Value) -> Option<Value> {
    (v.function()[count].ty == Type::I32).then(|| v.shift(meaning, vector, count))?
}

fn comparison(v: &mut Vectors, method: &str, a: Value, b: Value) -> Option<Value> {
    let (name, reduction) = match method {
        "op_Equality" | "op_Inequality" => ("Equals", Some(Meaning::AllSet)),
        _ if let Some(name) = method.strip_suffix("All") => (name, Some(Meaning::AllSet)),
        _ if let Some(name) = method.strip_suffix("Any") => (name, Some(Meaning::AnySet)),
        _ => (method, None),
    };
    let &(_, meaning, order) = COMPARISONS.iter().find(|row| row.0 == name)?;
    let lanes = v.op(meaning, &order.map(|index| [a, b][index]))?;
    let answer = reduction.map_or(Some(lanes), |reduction| v.op(reduction, &[lanes]))?;
    let no = v.function().int(Type::I32, 0);
    Some(if method == "op_Inequality" { v.builder.compare(Cond::Eq, answer, no) } else { answer })
}

/// The methods that make, convert and take apart vectors.
fn construction(v: &mut Vectors, method: &str, args: &[Value], result: Operand) -> Option<Value> {
    let size = v.size;
    let lane = v.lane;
    let count = v.count();
    let number = |value: usize| match lane {
        Lane::F32 => (value as f32).to_bits().into(),
        Lane::F64 => (value as f64).to_bits(),
        _ => value as u64,
    };
    let mut lane_index = |index: Value| v.function().as_int(index).filter(|&index| (index as u64) < count as u64);
    match (method, args) {
        ("GetElement", &[a, index]) => lane_index(index).and_then(|index| v.lane_of(a, index as usize)),
        ("WithElement", &[a, index, scalar]) => {
            lane_index(index).and_then(|index| v.op_at(Meaning::SetLane, &[a, scalar], index as u8))
        }
        ("ToScalar", &[a]) => v.lane_of(a, 0),
        ("get_Count", []) => Some(v.function().int(Type::I32, count as i64)),
        ("get_Zero", []) => Some(v.splat(0)),
        ("get_AllBitsSet", []) => Some(v.splat(u64::MAX)),
        ("get_One", []) => Some(v.splat(number(1))),
        ("get_Indices", []) => Some(v.function().vector_of_lanes(size, lane, number)),
        (_, &[a])
            if (method.starts_with("As") || matches!(method, "op_Explicit" | "op_UnaryPlus")) && result.ty == size =>
        {
            (v.function()[a].ty == size).then_some(a)
        }
        ("GetLower" | "ToVector128Unsafe" | "ToVector256Unsafe" | "ToVector512Unsafe", &[a])
            if result.ty.is_vector() =>
        {
            v.shaped(size.max(result.ty), lane).reinterpret(a, result.ty)
        }
        (
            "ToVector128" | "ToVector256" | "ToVector512" | "AsVector" | "AsVector128" | "AsVector256" | "AsVector512",
            &[a],
        ) if result.ty.is_vector() => resize(v, a, result.ty),
        ("WithLower", &[a, lower]) => v.op(Meaning::UpperHalf, &[a]).and_then(|upper| v.join_halves(lower, upper)),
        ("Create" | "CreateScalar" | "CreateScalarUnsafe", _) if result.ty.is_vector() => {
            create(&mut v.shaped(result.ty, lane), method, args)
        }
        _ => None,
    }
}

/// The first lanes of a vector, or all its lanes and then zeros.
fn resize(v: &mut Vectors, vector: Value, to: Type) -> Option<Value> {
    if to <= v.size {
        return v.reinterpret(vector, to);
    }
    let zero = v.splat(0);
    let mut doubled = v.shaped(Type::vector_of_size(2 * v.size.size())?, v.lane);
    doubled.join_halves(vector, zero).and_then(|wider| resize(&mut doubled, wider, to))
}

fn create(v: &mut Vectors, method: &str, args: &[Value]) -> Option<Value> {
    let half = Type::vector_of_size(v.size.size() / 2);
    let scalar = v.lane.ty().widened();
    let ty = v.function()[*args.first()?].ty;
    match (method, args) {
        ("Create", &[lower, upper]) if Some(ty) == half => v.join_halves(lower, upper),
        ("Create", &[both]) if Some(ty) == half => v.join_halves(both, both),
        _ if ty != scalar => None,
        ("Create", [_]) => v.op(Meaning::Broadcast, args),
        ("Create", _) if args.len() == v.count() => v.build(args),
        ("CreateScalarUnsafe", [_]) => v.op(Meaning::FromScalar, args),
        ("CreateScalar", &[first]) => {
            let zero = v.splat(0);
            v.op_at(Meaning::SetLane, &[zero, first], 0)
        }
        _ => None,
    }
}
