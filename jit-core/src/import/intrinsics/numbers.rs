//! `Math` and the bit operations.

use jit_ee::CorInfoType;

use super::Expanded;
use crate::error::Result;
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::stack::Item;
use crate::import::types::{Ty, primitive};
use crate::ir::{BinaryOp, CallFlags, Conversion, Type, UnaryOp, Value};
use crate::simd::{Extremum, Lane, Meaning, Vectors};

/// One-argument methods that are one operation.
const FLOAT_OPERATIONS: &[(&str, UnaryOp)] = &[
    ("Abs", UnaryOp::Abs),
    ("Sqrt", UnaryOp::Sqrt),
    ("Floor", UnaryOp::Floor),
    ("Ceiling", UnaryOp::Ceiling),
    ("Round", UnaryOp::Round),
    ("Truncate", UnaryOp::Truncate),
];

/// Methods that are a row of the target's intrinsics, if it has one of this name. The first that it has counts.
const FIRST_LANE_OPERATIONS: &[(&str, &str)] = &[
    ("FusedMultiplyAdd", "MultiplyAddScalar"),
    ("MultiplyAddEstimate", "MultiplyAddScalar"),
    ("ReciprocalEstimate", "Reciprocal14Scalar"),
    ("ReciprocalSqrtEstimate", "ReciprocalSqrt14Scalar"),
    ("ReciprocalEstimate", "ReciprocalScalar"),
    ("ReciprocalSqrtEstimate", "ReciprocalSqrtScalar"),
];

/// A function of the C library, for `double` and for `float`. The runtime calls the same library.
type Function = (fn(f64) -> f64, fn(f32) -> f32);

/// Methods that only call the C library, with the function if a constant argument is folded.
const LIBRARY_FUNCTIONS: &[(&str, Option<Function>)] = &[
    ("Sin", Some((f64::sin, f32::sin))),
    ("Cos", Some((f64::cos, f32::cos))),
    ("Tan", Some((f64::tan, f32::tan))),
    ("Exp", Some((f64::exp, f32::exp))),
    ("Log", Some((f64::ln, f32::ln))),
    ("Log2", None),
    ("Log10", None),
    ("Pow", None),
    ("Cbrt", None),
    ("Asin", None),
    ("Acos", None),
    ("Atan", None),
    ("Atan2", None),
    ("Sinh", None),
    ("Cosh", None),
    ("Tanh", None),
];

const BIT_OPERATIONS: &[(&str, UnaryOp)] = &[
    ("PopCount", UnaryOp::PopCount),
    ("LeadingZeroCount", UnaryOp::LeadingZeros),
    ("TrailingZeroCount", UnaryOp::TrailingZeros),
    ("ReverseEndianness", UnaryOp::ByteSwap),
];

impl Importer<'_, '_, '_> {
    fn supported_operation(&self, table: &[(&str, UnaryOp)], method: &str, site: &CallSite) -> Option<UnaryOp> {
        let &(_, op) = table.iter().find(|row| row.0 == method && site.argument_count() == 1)?;
        self.session.target.has_operation(op).then_some(op)
    }

    fn first_parameter(&self, site: &CallSite) -> Option<Type> {
        let sig = &site.info.sig;
        (sig.arg_count > 0).then(|| primitive(self.runtime.get_arg_type(sig, sig.args).0.ty())).flatten()
    }

    pub(super) fn expand_math(&mut self, class: &str, method: &str, site: &CallSite) -> Expanded {
        let Some(ty) = self.first_parameter(site).filter(|ty| ty.is_float()) else { return Ok(false) };
        if let Some(op) = self.supported_operation(FLOAT_OPERATIONS, method, site) {
            let result = self.pop_as(ty).map(|value| self.emit().unary(op, value))?;
            return self.produce(result);
        }
        // The methods of `Double` and `Single` are wrappers, which are better inlined.
        if self.session.optimize
            && class.starts_with("Math")
            && let Some(&(_, function)) = LIBRARY_FUNCTIONS.iter().find(|row| row.0 == method)
        {
            return self.call_library(function.filter(|_| site.argument_count() == 1), ty, site);
        }
        if method == "ConvertToIntegerNative" {
            return self.convert_natively(ty, site);
        }
        if let Some(kind) = Extremum::named(method).filter(|_| self.session.optimize && site.argument_count() == 2) {
            return self.choose_float(kind, ty);
        }
        let mut rows = FIRST_LANE_OPERATIONS.iter().filter(|operation| operation.0 == method).peekable();
        if rows.peek().is_none() {
            return Ok(false);
        }
        let first = self.top(site.argument_count())?;
        let args = (first..self.stack.len())
            .map(|position| self.value_of(self.stack[position]).and_then(|arg| self.coerce(arg, ty)));
        let args = args.collect::<Result<Vec<_>>>()?;
        let Some(result) =
            rows.find_map(|&(_, row)| self.on_first_lane(row, ty, &args)).or_else(|| self.estimate(method, ty, &args))
        else {
            return Ok(false);
        };
        self.stack.truncate(first);
        self.produce(result)
    }

    fn call_library(&mut self, function: Option<Function>, ty: Type, site: &CallSite) -> Expanded {
        let argument = match self.peek(0)? {
            Item::Value(value, _) if self.type_of(value) == ty => self.function.scalar_bits(value),
            _ => None,
        };
        let result = function.zip(argument).map(|((double, single), bits)| match ty {
            Type::F32 => single(f32::from_bits(bits as u32)).into(),
            _ => double(f64::from_bits(bits)),
        });
        match result.filter(|result| !result.is_nan()) {
            Some(result) => {
                let constant = self.function.float(ty, result);
                self.pop().and_then(|_| self.produce(constant))
            }
            None => self.call_known(site, CallFlags::PURE),
        }
    }

    /// `Math.Max` and its kin, with no branch. Of two constants, the method's own IL makes a constant.
    fn choose_float(&mut self, kind: Extremum, ty: Type) -> Expanded {
        let (Item::Value(a, _), Item::Value(b, _), Some(lane)) = (self.peek(1)?, self.peek(0)?, Lane::of(ty)) else {
            return Ok(false);
        };
        let args = [self.coerce(a, ty)?, self.coerce(b, ty)?];
        if args.iter().all(|&arg| self.function[arg].is_floating()) {
            return Ok(false);
        }
        let target = self.session.target;
        let mut vectors = Vectors { builder: &mut self.emit(), target, size: Type::V128, lane };
        let mut choose = || {
            let args = [vectors.op(Meaning::FromScalar, &args[..1])?, vectors.op(Meaning::FromScalar, &args[1..])?];
            vectors.op_at(Meaning::FloatExtremum, &args, kind.bits()).and_then(|chosen| vectors.lane_of(chosen, 0))
        };
        let Some(result) = target.has_simd().then(&mut choose).flatten() else { return Ok(false) };
        self.stack.truncate(self.stack.len() - args.len());
        self.produce(result)
    }

    fn on_first_lane(&mut self, row: &str, ty: Type, args: &[Value]) -> Option<Value> {
        let target = self.session.target;
        let lane = Lane::of(ty)?;
        let mut vectors = Vectors { builder: &mut self.emit(), target, size: Type::V128, lane };
        vectors.named(row, &"vvv"[..args.len()], args, 0, ty)
    }

    /// An estimate may be exact, and need not be fused.
    fn estimate(&mut self, method: &str, ty: Type, args: &[Value]) -> Option<Value> {
        let one = self.function.float(ty, 1.0);
        let mut emit = self.emit();
        let (op, a, b) = match (method, args) {
            ("ReciprocalEstimate", &[value]) => (BinaryOp::Div, one, value),
            ("ReciprocalSqrtEstimate", &[value]) => (BinaryOp::Div, one, emit.unary(UnaryOp::Sqrt, value)),
            ("MultiplyAddEstimate", &[a, b, addend]) => (BinaryOp::Add, emit.binary(BinaryOp::Mul, ty, a, b), addend),
            _ => return None,
        };
        Some(emit.binary(op, ty, a, b))
    }

    fn convert_natively(&mut self, from: Type, site: &CallSite) -> Expanded {
        let result = site.info.sig.ret_type();
        let Some(to) = primitive(result).filter(|ty| ty.is_integer() && !ty.is_gc()) else { return Ok(false) };
        let (conversion, through) = match result {
            CorInfoType::ULONG | CorInfoType::NATIVEUINT => (Conversion::FloatToUint, Type::I64),
            CorInfoType::UINT => (Conversion::FloatToIntNative, Type::I64),
            _ => (Conversion::FloatToIntNative, to.widened()),
        };
        let converted = self.pop_as(from).map(|value| self.emit().convert(conversion, through, value))?;
        self.conform(converted.into(), Ty::Scalar(to)).and_then(|item| self.produce(item))
    }

    pub(super) fn expand_bit_conversion(&mut self, method: &str, site: &CallSite) -> Expanded {
        let (Some(from), Some(to)) = (self.first_parameter(site), primitive(site.info.sig.ret_type())) else {
            return Ok(false);
        };
        if !method.contains("Bits") || from.size() != to.size() || from.is_float() == to.is_float() {
            return Ok(false);
        }
        let bits = self.pop_as(from).map(|value| self.emit().convert(Conversion::Bits, to, value))?;
        self.produce(bits)
    }

    pub(super) fn expand_bit_operation(&mut self, method: &str, site: &CallSite) -> Expanded {
        let (Some(ty), Some(result_type)) = (self.first_parameter(site), primitive(site.info.sig.ret_type())) else {
            return Ok(false);
        };
        let result = match (method, self.supported_operation(BIT_OPERATIONS, method, site), ty) {
            (_, Some(op), Type::I32 | Type::I64) => self.pop_as(ty).map(|value| self.emit().unary(op, value))?,
            (_, Some(op @ UnaryOp::ByteSwap), Type::I16 | Type::U16) => {
                let swapped = self.pop_as(ty).map(|value| self.emit().unary(op, value))?;
                let half = self.function.int(Type::I32, u16::BITS.into());
                self.emit().binary(
                    if ty == Type::I16 { BinaryOp::Shr } else { BinaryOp::UShr },
                    Type::I32,
                    swapped,
                    half,
                )
            }
            ("RotateLeft" | "RotateRight", _, Type::I32 | Type::I64) => {
                let op = if method == "RotateLeft" { BinaryOp::RotateLeft } else { BinaryOp::RotateRight };
                let count = self.pop_as(Type::I32)?;
                let value = self.pop_as(ty)?;
                self.emit().binary(op, ty, value, count)
            }
            _ => return Ok(false),
        };
        self.coerce(result, result_type).and_then(|result| self.produce(result))
    }
}
