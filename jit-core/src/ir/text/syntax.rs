//! Reads the IR's plain data back from the form that `Debug` gives it.

use jit_ee::{Helper, MethodHandle};

use super::rows_labelled;
use super::scanner::{Parsed, Scanner};
use crate::ir::*;
use crate::isa::Architecture;
use crate::simd::{Intrinsic, Lane};

/// Tables are as long as their highest index, so a mistyped number must not ask for gigabytes.
const HIGHEST_INDEX: u32 = 1 << 22;

pub trait Syntax: Sized {
    fn read(scanner: &mut Scanner) -> Parsed<Self>;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Syntax for $ty {
            fn read(scanner: &mut Scanner) -> Parsed<Self> {
                let start = *scanner;
                let sign = if scanner.eat("-") { -1 } else { 1 };
                scanner.eat("+");
                let digits = scanner.token();
                let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
                let number = magnitude.ok().and_then(|magnitude| Self::try_from(sign * magnitude).ok());
                number.ok_or_else(|| start.expected(concat!("a number that fits ", stringify!($ty))))
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, usize, i32, i64);

macro_rules! words {
    ($($ty:ty: $what:literal),*) => {$(
        impl Syntax for $ty {
            fn read(scanner: &mut Scanner) -> Parsed<Self> {
                let start = *scanner;
                scanner.token().parse().map_err(|_| start.expected($what))
            }
        }
    )*};
}

words!(bool: "true or false", f32: "a number");

macro_rules! indices {
    ($($ty:ident $prefix:literal),*) => {$(
        impl Syntax for $ty {
            fn read(scanner: &mut Scanner) -> Parsed<Self> {
                let start = *scanner;
                let number = scanner.token().strip_prefix($prefix).and_then(|digits| digits.parse().ok());
                let index = number.filter(|&number| number <= HIGHEST_INDEX).map(Self);
                index.ok_or_else(|| start.expected(concat!("a name such as ", $prefix, "0")))
            }
        }
    )*};
}

indices!(Value "v", Block "b", Local "l", Region "r", LayoutId "layout");

/// Reads `{ a: …, b: … }` and makes a struct or variant of those fields.
macro_rules! fields {
    ($scanner:ident, $($path:ident)::+ { $($field:ident),* }) => {{
        $scanner.expect("{")?;
        $(
            $scanner.expect(stringify!($field))?;
            let $field = $scanner.after(":")?;
            $scanner.eat(",");
        )*
        $scanner.expect("}")?;
        $($path)::+ { $($field),* }
    }};
}

macro_rules! structs {
    ($($ty:ident $fields:tt)*) => {$(
        impl Syntax for $ty {
            fn read(scanner: &mut Scanner) -> Parsed<Self> {
                scanner.expect(stringify!($ty))?;
                Ok(fields!(scanner, $ty $fields))
            }
        }
    )*};
}

structs! {
    GenericContext { kind, location }
    Handler { kind, entry, region }
    Transition { frame, thread, stack_pointer_offset, frame_pointer_offset, return_address_offset, mode_offset, trap }
}

macro_rules! variant {
    ($scanner:ident, $name:ident) => { Self::$name };
    ($scanner:ident, $name:ident(_)) => {{
        let item = $scanner.after("(")?;
        $scanner.expect(")")?;
        Self::$name(item)
    }};
    ($scanner:ident, $name:ident $fields:tt) => { fields!($scanner, Self::$name $fields) };
}

/// The variants after `except` are written in some other way, or never.
macro_rules! enums {
    ($($ty:ident [$($name:ident $(($item:tt))? $({ $($field:ident),* })?),*] $(except [$($other:ident),*])?;)*) => {$(
        impl Syntax for $ty {
            fn read(scanner: &mut Scanner) -> Parsed<Self> {
                // This fails to compile when the enum gains a variant that is not listed below.
                let _ = |item: Self| match item { $(Self::$name { .. })|* $($(| Self::$other { .. })*)? => {} };
                $(if scanner.eat(stringify!($name)) {
                    return Ok(variant!(scanner, $name $(($item))? $({ $($field),* })?));
                })*
                Err(scanner.expected(concat!("one of", $(" ", stringify!($name)),*)))
            }
        }
    )*};
}

enums! {
    Op [
        Param(_), Exception, Unary(_), Binary(_), Checked { op, signed }, Compare(_), Convert(_), Select,
        Index { scale, offset }, LoadLocal { local, offset, ty }, StoreLocal { local, offset, ty }, Load { offset, ty },
        Store { offset, ty }, Copy { layout, destination_offset, source_offset }, Zero { layout, offset },
        Atomic { op, ty }, Fence { full }, NullCheck, Check { cond, throw }, KeepAlive, StackAlloc { zeroed },
        ReturnLabel, Intrinsic(_)
    ] except [Nop, Alias, BlockParam, Result, Int, Address, Float, Vector, LocalAddress, Call];
    Exit [Unreachable, Jump, Branch, Switch, Return, CatchReturn(_), FilterReturn, FaultReturn];
    Type [Void, I8, U8, I16, U16, I32, I64, Ref, ByRef, F32, F64, V64, V128, V256, V512, Mask];
    UnaryOp [Neg, Not, ByteSwap, PopCount, LeadingZeros, TrailingZeros, Abs, Sqrt, Floor, Ceiling, Round, Truncate];
    BinaryOp [
        Add, Sub, Mul, Div, UDiv, Rem, URem, MulHigh, UMulHigh, And, Or, Xor, Shl, Shr, UShr, RotateLeft, RotateRight
    ];
    Cond [Eq, Ne, Lt, Le, Gt, Ge, ULt, ULe, UGt, UGe];
    Conversion [
        Normalize(_), SignExtend, ZeroExtend, Truncate, IntToFloat, UintToFloat, FloatToInt, FloatToUint,
        FloatToIntNative, FloatToFloat, Bits, Retype
    ];
    AtomicOp [Exchange, CompareExchange, Add];
    Throw [IndexOutOfRange, Overflow, DivideByZero, FailFast];
    Location [Integer(_), Float(_), Stack(_), ReturnBuffer, StubContext, PInvokeTarget, PInvokeCookie];
    Role [Value, StackStruct(_), StructCopy(_), ReturnBuffer(_)];
    Callee [Method(_), Helper(_), Indirect, DispatchCell];
    Shortcut [
        Dictionary { offsets, count, size_offset }, Initialized { flag }, SameClass, NotSuspending { trap },
        ThreadBlock { count, blocks }, StoreElement { array_class }
    ];
    ContextKind [This, Method, Class];
    RegionKind [Body, Try(_), Funclet];
    HandlerKind [Catch { class_token }, Filter { entry, region }, Fault];
    Architecture [X64, Arm64];
    Lane [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64];
}

impl<T: Syntax> Syntax for Option<T> {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        if scanner.eat("None") {
            return Ok(None);
        }
        scanner.expect("Some")?;
        Ok(variant!(scanner, Some(_)))
    }
}

impl<T: Syntax> Syntax for Vec<T> {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        scanner.expect("[")?;
        let items = if scanner.peek() == "]" { Vec::new() } else { scanner.list(Scanner::read)? };
        scanner.expect("]").map(|()| items)
    }
}

impl<T: Syntax, const N: usize> Syntax for [T; N] {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        scanner.read::<Vec<T>>()?.try_into().map_err(|_| format!("expected {N} items"))
    }
}

impl Syntax for MethodHandle {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        scanner.expect("MethodHandle")?;
        let handle = scanner.after("(")?;
        scanner.expect(")").map(|()| Self(handle))
    }
}

impl Syntax for Helper {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        let helper = (0..Self::COUNT).map(Self).find(|helper| helper.name().is_some_and(|name| scanner.eat(name)));
        helper.ok_or_else(|| scanner.expected("the name of a helper"))
    }
}

impl Syntax for Intrinsic {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        let architecture = scanner.read()?;
        let label = scanner.token();
        let size = scanner.read()?;
        let lane = scanner.after("of")?;
        let overload = scanner.option("overload")?.unwrap_or(0);
        let immediate = scanner.option("immediate")?.unwrap_or(0);
        let intrinsic = Self { architecture, id: 0, size, lane, immediate };
        let id = rows_labelled(label, intrinsic).nth(overload).ok_or(format!("no intrinsic {label} takes {lane:?}"))?;
        Ok(Self { id, ..intrinsic })
    }
}

impl Syntax for Position {
    fn read(scanner: &mut Scanner) -> Parsed<Self> {
        let start = *scanner;
        match scanner.token() {
            "prolog" => Ok(Self::PROLOG),
            "epilog" => Ok(Self::EPILOG),
            label => {
                let offset = label.strip_prefix("IL_").and_then(|digits| i32::from_str_radix(digits, 16).ok());
                offset.map(|offset| Self(offset as u32)).ok_or_else(|| start.expected("an offset such as IL_001f"))
            }
        }
    }
}
