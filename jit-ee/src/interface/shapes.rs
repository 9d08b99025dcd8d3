//! What a bridge must know of a parameter or a result, and the shapes of the table's questions.

use std::fmt;

use super::{Arguments, OwnQuestion, Struct};
use crate::Question;
use crate::types::*;
use crate::vtable::{Bytes, Callback, Found, Memory, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Void,
    Bool,
    Short,
    Int,
    /// Eight bytes that are passed on as they are: a size, a handle or a pointer.
    Word,
    /// A word that a JIT may put into code.
    Address,
    Method,
    Class,
    Field,
    Helper,
    Isa,
    /// A pointer, perhaps null, to this many bytes that the runtime fills.
    Output(usize),
    /// A pointer, perhaps null.
    Struct(Struct, Passing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    In,
    Out,
    InOut,
}

/// What a description calls the shapes.
const NAMES: [(&str, Shape); 13] = [
    ("void", Shape::Void),
    ("bool", Shape::Bool),
    ("short", Shape::Short),
    ("int", Shape::Int),
    ("word", Shape::Word),
    ("address", Shape::Address),
    ("method", Shape::Method),
    ("class", Shape::Class),
    ("field", Shape::Field),
    ("helper", Shape::Helper),
    ("isa", Shape::Isa),
    ("sig", Shape::Struct(Struct::SigInfo, Passing::In)),
    ("token", Shape::Struct(Struct::ResolvedToken, Passing::In)),
];
const OUTPUT_PREFIX: &str = "out:";
const MAX_OUTPUT: usize = 4096;

impl Shape {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let named = NAMES.iter().find(|(name, _)| *name == text).map(|(_, shape)| *shape);
        let size = || text.strip_prefix(OUTPUT_PREFIX)?.parse().ok().filter(|size| (1..=MAX_OUTPUT).contains(size));
        named.or_else(|| size().map(Self::Output)).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            format!("`{text}` is none of {names} and {OUTPUT_PREFIX}N, with N up to {MAX_OUTPUT}")
        })
    }

    /// A register's value without the bits that the calling convention leaves undefined.
    pub(crate) fn defined_bits(self, value: u64) -> u64 {
        match self {
            Self::Void => 0,
            Self::Bool => (value as u8).into(),
            Self::Short => (value as u16).into(),
            Self::Int | Self::Helper | Self::Isa => (value as u32).into(),
            _ => value,
        }
    }

    /// That of a parameter or result of the table, given its type as written and its size.
    fn of_value(ty: &str, size: usize) -> Self {
        match (struct_in(ty), ty, size) {
            (Some(pointee), ..) if ty.contains("mut") => Self::Struct(pointee, Passing::InOut),
            (Some(pointee), ..) => Self::Struct(pointee, Passing::In),
            (_, "MethodHandle", _) => Self::Method,
            (_, "ClassHandle", _) => Self::Class,
            (_, "FieldHandle", _) => Self::Field,
            (_, "Helper", _) => Self::Helper,
            (_, "Isa", _) => Self::Isa,
            (.., 0) => Self::Void,
            (.., 1) => Self::Bool,
            (.., 2) => Self::Short,
            (.., 4) => Self::Int,
            _ => Self::Word,
        }
    }

    fn of_output(ty: &str, size: usize) -> Self {
        struct_in(ty).map_or(Self::Output(size), |pointee| Self::Struct(pointee, Passing::Out))
    }
}

fn struct_in(ty: &str) -> Option<Struct> {
    let mut words = ty.split(|c: char| !c.is_alphanumeric());
    words.find_map(|word| Struct::ALL.iter().copied().find(|known| known.rust_name() == word))
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (NAMES.iter().find(|(_, shape)| shape == self), self) {
            (Some((name, _)), _) => f.write_str(name),
            (None, Self::Output(size)) => write!(f, "{OUTPUT_PREFIX}{size}"),
            (None, Self::Struct(pointee, _)) => write!(f, "{}*", pointee.name()),
            (None, _) => unreachable!("every other shape has a name"),
        }
    }
}

macro_rules! value {
    ($name:ident: $ty:ty) => {
        (stringify!($name), stringify!($ty), size_of::<$ty>(), Shape::of_value as fn(&str, usize) -> Shape)
    };
}

macro_rules! parameters {
    ([$($name:ident: $ty:ty),*]) => { &[$(value!($name: $ty)),*] };
    (($($name:ident: $ty:ty),* $(=> $($out:ident: $out_ty:ty),* $(; $last:ident: $last_ty:ty)?)?)) => {
        &[
            $(value!($name: $ty),)*
            $($((stringify!($out), stringify!($out_ty), size_of::<$out_ty>(), Shape::of_output),)*
            $(value!($last: $last_ty))?)?
        ]
    };
}

/// A parameter's name, its type, that type's size, and what makes a shape of those.
type Written = (&'static str, &'static str, usize, fn(&str, usize) -> Shape);

macro_rules! signatures {
    ($($slot:literal $name:ident $rust:ident $role:ident $parameters:tt -> $result:tt;)*) => {
        /// Each question's parameters and result.
        #[allow(clippy::extra_unused_lifetimes, reason = "some outputs borrow")]
        fn written<'a>(question: Question) -> (&'static [Written], Written) {
            match question {
                $(Question::$name => (const { parameters!($parameters) }, value!(result: $result)),)*
            }
        }
    };
}

questions!(signatures);

impl Question {
    /// The names and shapes of its parameters.
    pub fn parameters(self) -> Vec<(&'static str, Shape)> {
        written(self).0.iter().map(|(name, ty, size, shape)| (*name, shape(ty, *size))).collect()
    }

    pub fn result(self) -> Shape {
        let (_, ty, size, shape) = written(self).1;
        // The table has this as bytes, because it has no fixed size.
        if self == Self::getOSRInfo { Shape::Struct(Struct::PatchpointInfo, Passing::Out) } else { shape(ty, size) }
    }
}
