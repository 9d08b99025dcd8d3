//! The types of one program: primitives, and the structs and classes that it declares.

use std::fmt;
use std::rc::Rc;

use super::random::Random;
use crate::source::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub name: &'static str,
    pub bytes: usize,
    pub kind: NumberKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Signed,
    Unsigned,
    Float,
}

const fn number(name: &'static str, bytes: usize, kind: NumberKind) -> Number {
    Number { name, bytes, kind }
}

pub const INT: Number = number("int", 4, NumberKind::Signed);
pub const UINT: Number = number("uint", 4, NumberKind::Unsigned);
pub const LONG: Number = number("long", 8, NumberKind::Signed);
pub const ULONG: Number = number("ulong", 8, NumberKind::Unsigned);

const NUMBERS: [(usize, Number); 10] = [
    (2, number("sbyte", 1, NumberKind::Signed)),
    (2, number("byte", 1, NumberKind::Unsigned)),
    (2, number("short", 2, NumberKind::Signed)),
    (2, number("ushort", 2, NumberKind::Unsigned)),
    (7, INT),
    (2, UINT),
    (4, LONG),
    (2, ULONG),
    (2, number("float", 4, NumberKind::Float)),
    (3, number("double", 8, NumberKind::Float)),
];

impl Number {
    pub fn choose(random: &Random) -> Self {
        random.weighted(&NUMBERS)
    }

    pub fn is_float(self) -> bool {
        self.kind == NumberKind::Float
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Number(Number),
    Bool,
    Vector,
    Record(Rc<Record>),
    Nullable(Rc<Type>),
    Array(Rc<Type>),
    /// Only variables and parameters are spans.
    Span(Rc<Type>),
}

/// A struct or class. Its fields are named `F0`, `F1` and so on.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub name: String,
    pub kind: RecordKind,
    pub fields: Vec<Type>,
}

#[derive(Debug, PartialEq)]
pub enum RecordKind {
    Struct,
    /// A struct with explicit, overlapping field offsets.
    Union(Vec<usize>),
    /// An instantiation of the shared `Pair<A, B>`.
    Pair,
    Class,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Number(number) => f.write_str(number.name),
            Type::Bool => f.write_str("bool"),
            Type::Vector => f.write_str("Vector128<int>"),
            Type::Record(record) => f.write_str(&record.name),
            Type::Nullable(inner) => write!(f, "{inner}?"),
            Type::Array(element) => write!(f, "{element}[]"),
            Type::Span(element) => write!(f, "Span<{element}>"),
        }
    }
}

impl Type {
    pub fn is_reference(&self) -> bool {
        matches!(self, Type::Array(_)) || matches!(self, Type::Record(record) if record.kind == RecordKind::Class)
    }

    pub fn is_span(&self) -> bool {
        matches!(self, Type::Span(_))
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(element) | Type::Span(element) => Some(element),
            _ => None,
        }
    }

    /// The types of the fields or elements.
    pub fn parts(&self) -> &[Type] {
        match self {
            Type::Record(record) => &record.fields,
            _ => self.element().map(std::slice::from_ref).unwrap_or_default(),
        }
    }

    /// Whether this type or any of its parts, at any depth, passes the test.
    pub fn contains(&self, test: &dyn Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }

    pub fn is_unmanaged(&self) -> bool {
        !self.contains(&|part| part.is_reference() || matches!(part, Type::Span(_) | Type::Nullable(_)))
    }

    /// Roughly how many numbers it takes to write a value out.
    fn weight(&self) -> usize {
        let parts: usize = self.parts().iter().map(Type::weight).sum();
        match self {
            Type::Record(_) => parts,
            Type::Array(_) | Type::Span(_) => 4 * parts,
            Type::Nullable(inner) => inner.weight(),
            _ => 1,
        }
    }

    /// The size of a type that may share its bytes with others: every byte is data, since a copy need not preserve
    /// padding, and one instruction moves it, since the reference JIT copies larger overlapping structs piecemeal.
    pub fn raw_size(&self) -> Option<usize> {
        match self {
            Type::Number(number) => Some(number.bytes),
            Type::Record(record) if matches!(record.kind, RecordKind::Struct | RecordKind::Pair) => {
                let append = |offset: usize, field: &Type| {
                    field.raw_size().filter(|&size| offset.is_multiple_of(size)).map(|size| offset + size)
                };
                record.fields.iter().try_fold(0, append).filter(|size| size.is_power_of_two() && *size <= 16)
            }
            _ => None,
        }
    }
}

const MAX_FIELD_WEIGHT: usize = 9;

/// The types that a program draws its variables from. They are few, so that values often fit each other.
pub struct TypePool {
    pub types: Vec<Type>,
    /// Whether a float's bits can be read as an integer, in which case no computed NaN may be stored.
    pub exposes_floats: bool,
}

impl TypePool {
    pub fn choose(random: &Random) -> Self {
        let mut pool = Self { types: vec![Type::Number(INT), Type::Bool], exposes_floats: random.percent(35) };
        pool.types.extend((0..random.between(2, 5)).map(|_| Type::Number(Number::choose(random))));
        if random.percent(12) {
            pool.types.push(Type::Vector);
        }
        if random.percent(50) {
            pool.types.push(pool.raw_struct(random, 0));
        }
        for index in 1..random.between(4, 9) {
            let make: fn(&Self, &Random, usize) -> Type = random.weighted(&[
                (8, Self::plain_struct as fn(&Self, &Random, usize) -> Type),
                (2, Self::raw_struct),
                (4, Self::union),
                (2, Self::pair),
                (4, Self::class),
                (4, Self::array),
                (1, Self::nullable),
            ]);
            let made = make(&pool, random, index);
            pool.types.push(made);
        }
        pool
    }

    pub fn any(&self, random: &Random) -> Type {
        // Later types are the composite ones; taking the later of two picks favours them.
        self.types[random.below(self.types.len()).max(random.below(self.types.len()))].clone()
    }

    pub fn number(&self, random: &Random) -> Number {
        match random.pick(&self.types) {
            Type::Number(number) => number,
            _ if random.percent(50) => INT,
            _ => Number::choose(random),
        }
    }

    pub fn may_share_bytes(&self, ty: &Type) -> bool {
        let is_float = |part: &Type| matches!(part, Type::Number(number) if number.is_float());
        ty.raw_size().is_some() && (self.exposes_floats || !ty.contains(&is_float))
    }

    fn field(&self, random: &Random) -> Type {
        Some(random.pick(&self.types)).filter(|ty| ty.weight() <= MAX_FIELD_WEIGHT).unwrap_or(Type::Number(INT))
    }

    fn fields(&self, random: &Random, most: usize) -> Vec<Type> {
        (0..random.between(1, most)).map(|_| self.field(random)).collect()
    }

    fn plain_struct(&self, random: &Random, index: usize) -> Type {
        record(format!("S{index}"), RecordKind::Struct, self.fields(random, random.pick(&[2, 3, 4, 8])))
    }

    fn raw_struct(&self, random: &Random, index: usize) -> Type {
        let field = Type::Number(self.number(random));
        record(format!("S{index}"), RecordKind::Struct, vec![field; random.pick(&[2, 2, 4])])
    }

    fn union(&self, random: &Random, index: usize) -> Type {
        let members: Vec<Type> = self.types.iter().filter(|ty| self.may_share_bytes(ty)).cloned().collect();
        let member = |_| members[random.below(members.len()).max(random.below(members.len()))].clone();
        let mut fields: Vec<Type> = (0..random.between(1, 4)).map(member).collect();
        // A member appears twice, so that it can be copied onto a part of itself.
        fields.extend(fields.iter().max_by_key(|field| field.parts().len()).cloned());
        let step = random.pick(&[1, 2, 4, 4, 8]);
        let offsets = fields.iter().map(|_| step * random.below(4)).collect();
        record(format!("U{index}"), RecordKind::Union(offsets), fields)
    }

    fn pair(&self, random: &Random, _: usize) -> Type {
        let first = self.field(random);
        let second = self.field(random);
        record(format!("Pair<{first}, {second}>"), RecordKind::Pair, vec![first, second])
    }

    fn class(&self, random: &Random, index: usize) -> Type {
        record(format!("C{index}"), RecordKind::Class, self.fields(random, 3))
    }

    fn array(&self, random: &Random, _: usize) -> Type {
        Type::Array(Rc::new(self.field(random)))
    }

    fn nullable(&self, random: &Random, _: usize) -> Type {
        let inner = Some(self.field(random)).filter(|ty| !ty.is_reference() && !matches!(ty, Type::Nullable(_)));
        Type::Nullable(Rc::new(inner.unwrap_or(Type::Number(LONG))))
    }

    pub fn declarations(&self) -> impl Iterator<Item = Node> {
        self.types.iter().filter_map(|ty| match ty {
            Type::Record(record) if record.kind != RecordKind::Pair => Some(record.declaration()),
            _ => None,
        })
    }
}

fn record(name: String, kind: RecordKind, fields: Vec<Type>) -> Type {
    Type::Record(Rc::new(Record { name, kind, fields }))
}

impl Record {
    /// The start of a declaration, to which methods can be added anywhere in the program.
    pub fn header(&self) -> String {
        format!("unsafe partial {} {}", if self.kind == RecordKind::Class { "class" } else { "struct" }, self.name)
    }

    fn declaration(&self) -> Node {
        let offsets = if let RecordKind::Union(offsets) = &self.kind { &offsets[..] } else { &[] };
        let field = |(index, ty)| {
            let offset = offsets.get(index).map(|offset| format!("[FieldOffset({offset})] "));
            format!("{}public {ty} F{index}; ", offset.unwrap_or_default())
        };
        let fields: String = self.fields.iter().enumerate().map(field).collect();
        let layout = if offsets.is_empty() { "" } else { "[StructLayout(LayoutKind.Explicit)] " };
        Node::line(format!("{layout}{} {{ {fields}}}", self.header())).declaring(&self.name)
    }
}
