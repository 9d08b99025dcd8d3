//! Expressions. Each has exactly the type asked for, and can stand as an operand without further parentheses.

use super::places::Access;
use super::types::{INT, LONG, Number, NumberKind, RecordKind, Type, UINT, ULONG};
use super::{Generator, Rule};

/// The type wanted, and how many more levels of operators may nest.
type Wanted<'a> = (&'a Type, usize);

const INTEGERS: [i64; 20] =
    [0, 0, 1, 1, -1, 2, 3, 4, 7, 8, 10, 31, 127, -128, 255, 0x7FFF, 0xFFFF, 0x7FFF_FFFF, -0x8000_0000, i64::MIN];
const FLOATS: [&str; 12] =
    ["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "-2.75", "0.1", "100.25", "3e9", "-1e19", "1e-3"];

impl Generator {
    pub(super) fn expression(&mut self, ty: &Type, depth: usize) -> String {
        if depth == 0 {
            return self.leaf(ty);
        }
        let rules: [(usize, Rule<Wanted, String>); 16] = [
            (22, |this, (ty, _)| Some(this.leaf(ty))),
            (30, Self::arithmetic),
            (5, Self::shift),
            (5, Self::division),
            (10, Self::conversion),
            (3, Self::unary),
            (3, Self::library_call),
            (2, Self::overflow_check),
            (40, Self::condition),
            (40, Self::vector_operation),
            (6, Self::construction),
            (3, Self::conditional),
            (2, Self::nested_assignment),
            (8, |this, (ty, depth)| this.call(Some(ty), depth)),
            (4, Self::detour),
            (4, Self::extraction),
        ];
        self.apply(&rules, (ty, depth - 1))
    }

    /// An expression whose value may end up in memory that is also read as an integer.
    pub(super) fn stored(&mut self, ty: &Type, depth: usize) -> String {
        let value = self.expression(ty, depth);
        let exposed = self.pool.exposes_floats && matches!(ty, Type::Number(number) if number.is_float());
        if exposed && depth > 0 { format!("Tame({value})") } else { value }
    }

    fn leaf(&mut self, ty: &Type) -> String {
        let constants = if matches!(ty, Type::Number(_)) { 25 } else { 4 };
        self.place(Access::Read, ty).filter(|_| !self.random.percent(constants)).unwrap_or_else(|| self.literal(ty))
    }

    pub(super) fn literal(&mut self, ty: &Type) -> String {
        self.build(ty, &mut Self::literal)
    }

    fn number_literal(&self, number: Number) -> String {
        if number.is_float() {
            return format!("({}{})", self.random.pick(&FLOATS), if number.bytes == 4 { "f" } else { "" });
        }
        let random = self.random.bits() as i64 >> self.random.below(64);
        let unused = 64 - 8 * number.bytes;
        let bits = if self.random.percent(60) { self.random.pick(&INTEGERS) } else { random } << unused;
        match number.kind {
            NumberKind::Unsigned => format!("(({}){})", number.name, bits as u64 >> unused),
            _ if number == INT && bits >= 0 => format!("{}", bits >> unused),
            _ => format!("(({})({}))", number.name, bits >> unused),
        }
    }

    /// A new value, whose parts come from `part`.
    fn build(&mut self, ty: &Type, part: &mut dyn FnMut(&mut Self, &Type) -> String) -> String {
        let mut list =
            |this: &mut Self, ty: &Type, count| (0..count).map(|_| part(this, ty)).collect::<Vec<_>>().join(", ");
        match ty {
            Type::Number(number) => self.number_literal(*number),
            Type::Bool => self.random.percent(50).to_string(),
            Type::Vector => format!("Vector128.Create({})", list(self, &Type::Number(INT), 4)),
            _ if self.random.percent(if ty.is_unmanaged() { 10 } else { 0 }) => format!("default({ty})"),
            _ if self.context.in_try && self.random.percent(2) => format!("default({ty})"),
            Type::Nullable(_) if self.random.percent(25) => format!("default({ty})"),
            Type::Nullable(inner) => format!("new {ty}({})", list(self, inner, 1)),
            Type::Array(element) => format!("(new {ty} {{ {} }})", list(self, element, self.random.between(2, 5))),
            Type::Span(element) => format!("new {ty}({})", list(self, &Type::Array(element.clone()), 1)),
            Type::Record(record) => {
                let mut fields = Vec::new();
                for (index, field) in record.fields.iter().enumerate() {
                    if !field.is_unmanaged() || self.random.percent(80) {
                        fields.push(format!("F{index} = {}", list(self, field, 1)));
                    }
                }
                format!("new {ty} {{ {} }}", fields.join(", "))
            }
        }
    }

    fn construction(&mut self, (ty, depth): Wanted) -> Option<String> {
        match ty {
            Type::Number(_) | Type::Bool => None,
            Type::Record(record) if record.kind != RecordKind::Class && self.random.percent(30) => {
                let field = self.random.below(record.fields.len());
                let original = self.expression(ty, depth);
                let value = self.stored(&record.fields[field], depth);
                Some(format!("({original} with {{ F{field} = {value} }})"))
            }
            Type::Span(_) if self.takes_risk() => Some(format!("{}.Slice(1)", self.expression(ty, depth))),
            _ => Some(self.build(ty, &mut |this, part| this.stored(part, depth.min(1)))),
        }
    }

    fn operands(&mut self, ty: &Type, depth: usize) -> (String, String) {
        (self.expression(ty, depth), self.expression(ty, depth))
    }

    fn arithmetic(&mut self, (ty, depth): Wanted) -> Option<String> {
        let operators: &[&str] =
            if number(ty)?.is_float() { &["+", "-", "*", "/"] } else { &["+", "+", "-", "*", "&", "|", "^"] };
        let (left, right) = self.operands(ty, depth);
        Some(narrowed(ty, &format!("{left} {} {right}", self.random.pick(operators))))
    }

    fn shift(&mut self, (ty, depth): Wanted) -> Option<String> {
        let bits = 8 * integer(ty)?.bytes;
        let count =
            if self.random.percent(65) { self.random.below(bits).to_string() } else { self.leaf(&Type::Number(INT)) };
        Some(narrowed(
            ty,
            &format!("{} {} {count}", self.expression(ty, depth), self.random.pick(&["<<", ">>", ">>>"])),
        ))
    }

    fn division(&mut self, (ty, depth): Wanted) -> Option<String> {
        integer(ty)?;
        let divisor = match self.place(Access::Read, ty) {
            Some(place) if self.takes_risk() => place,
            Some(place) if self.random.percent(40) => format!("({place} & 126 | 1)"),
            _ => self.random.pick(&[2, 3, 4, 5, 7, 10, 16, 100]).to_string(),
        };
        Some(narrowed(ty, &format!("{} {} {divisor}", self.expression(ty, depth), self.random.pick(&["/", "%"]))))
    }

    fn conversion(&mut self, (ty, depth): Wanted) -> Option<String> {
        number(ty)?;
        let source = Type::Number(self.pool.number(&self.random));
        Some(format!("(({ty}){})", self.expression(&source, depth)))
    }

    fn unary(&mut self, (ty, depth): Wanted) -> Option<String> {
        let number = number(ty)?;
        let negates = number.is_float() || number.kind == NumberKind::Signed && self.random.percent(50);
        Some(narrowed(ty, &format!("{}{}", if negates { "-" } else { "~" }, self.expression(ty, depth))))
    }

    fn library_call(&mut self, (ty, depth): Wanted) -> Option<String> {
        let number = number(ty)?;
        let (a, b) = self.operands(ty, depth);
        let mut calls = vec![format!("Math.Max({a}, {b})"), format!("Math.Min({a}, {b})")];
        if number.is_float() {
            calls.extend(["Abs", "Sqrt", "Floor", "Round"].map(|function| format!("{ty}.{function}({a})")));
        } else {
            calls.extend(["PopCount", "LeadingZeroCount"].map(|function| format!("{ty}.{function}({a})")));
            calls.push(format!("{ty}.RotateLeft({a}, (int){b})"));
        }
        if [LONG, ULONG].contains(&number) {
            calls.push(format!("Math.BigMul({a}, {b}, out {})", self.reference(ty)?));
        }
        if [UINT, ULONG].contains(&number) {
            calls.push(format!("Math.DivRem({a}, {b} | 1).{}", self.random.pick(&["Quotient", "Remainder"])));
        }
        Some(self.random.pick(&calls))
    }

    /// One operand is a variable, or the C# compiler would find the overflow itself.
    fn overflow_check(&mut self, (ty, depth): Wanted) -> Option<String> {
        integer(ty).filter(|_| self.context.in_try || self.takes_risk())?;
        if self.random.percent(40) {
            let source = self.place_where(Access::Read, &|ty| number(ty).is_some())?;
            return Some(format!("checked(({ty})unchecked({}))", source.text));
        }
        let left = self.place(Access::Read, ty)?;
        let right = self.expression(ty, depth);
        Some(format!("checked(({ty})(unchecked({left}) {} unchecked({right})))", self.random.pick(&["+", "-", "*"])))
    }

    fn condition(&mut self, (ty, depth): Wanted) -> Option<String> {
        (*ty == Type::Bool).then_some(())?;
        let (operand, operators): (Type, &[&str]) = match self.random.below(10) {
            0 => return Some(format!("(!{})", self.expression(ty, depth))),
            1 | 2 => (Type::Bool, &["&&", "||", "&&", "||", "&", "|", "^", "=="]),
            3 => (self.place_where(Access::Read, &|ty| ty.is_reference() || *ty == Type::Vector)?.ty, &["==", "!="]),
            _ => (Type::Number(self.pool.number(&self.random)), &["<", "<=", "==", "!=", ">=", ">"]),
        };
        let (left, right) = self.operands(&operand, depth);
        Some(format!("({left} {} {right})", self.random.pick(operators)))
    }

    fn vector_operation(&mut self, (ty, depth): Wanted) -> Option<String> {
        (*ty == Type::Vector).then_some(())?;
        let (a, b) = self.operands(ty, depth);
        Some(match self.random.below(6) {
            0 => format!("Vector128.{}({a}, {b})", self.random.pick(&["GreaterThan", "Equals", "Min", "AndNot"])),
            1 => format!("Vector128.ConditionalSelect({a}, {b}, {})", self.leaf(ty)),
            2 => format!("{a}.WithElement({}, {})", self.random.below(4), self.leaf(&Type::Number(INT))),
            _ => format!("({a} {} {b})", self.random.pick(&["+", "-", "*", "&", "^"])),
        })
    }

    fn conditional(&mut self, (ty, depth): Wanted) -> Option<String> {
        let (yes, no) = self.operands(ty, depth);
        Some(format!("({} ? {yes} : {no})", self.expression(&Type::Bool, depth.max(1))))
    }

    fn nested_assignment(&mut self, (ty, depth): Wanted) -> Option<String> {
        let place = self.reference(ty)?;
        Some(match integer(ty) {
            Some(_) if self.random.percent(50) => self.random.pick(&[format!("({place}++)"), format!("(--{place})")]),
            _ => format!("({place} = {})", self.stored(ty, depth)),
        })
    }

    /// The same value, after a trip through a call, a box or a collection.
    fn detour(&mut self, (ty, depth): Wanted) -> Option<String> {
        (!ty.is_span()).then_some(())?;
        let value = self.expression(ty, depth);
        Some(match self.random.below(8) {
            0 => format!("(({ty})(object){value})"),
            1 => format!("(({ty})Opaque<object>({value}))"),
            _ => format!("{}({value})", self.random.pick(&["Opaque", "Same", "Collect"])),
        })
    }

    /// A part of a larger value, which need not be a variable.
    fn extraction(&mut self, (ty, depth): Wanted) -> Option<String> {
        let mut accessors = Vec::new();
        for whole in &self.pool.types {
            match whole {
                Type::Record(record) => {
                    let fields = record.fields.iter().enumerate().filter(|(_, field)| *field == ty);
                    accessors.extend(fields.map(|(index, _)| (whole, format!(".F{index}"))));
                }
                Type::Nullable(_) if *ty == Type::Bool => accessors.push((whole, ".HasValue".to_owned())),
                Type::Nullable(inner) if **inner == *ty && self.takes_risk() => {
                    accessors.push((whole, ".Value".to_owned()))
                }
                Type::Nullable(inner) if **inner == *ty && ty.is_unmanaged() => {
                    accessors.push((whole, ".GetValueOrDefault()".to_owned()));
                }
                Type::Array(_) if number(ty) == Some(INT) => accessors.push((whole, ".Length".to_owned())),
                Type::Vector if number(ty) == Some(INT) => {
                    accessors.push((whole, format!("[{}]", self.random.below(4))))
                }
                _ => {}
            }
        }
        match self.random.pick_from(accessors).map(|(whole, accessor)| (whole.clone(), accessor)) {
            Some((whole, accessor)) if self.random.percent(70) => {
                Some(self.expression(&whole, depth.max(1)) + &accessor)
            }
            _ => self.view(Access::Read, ty),
        }
    }
}

fn number(ty: &Type) -> Option<Number> {
    if let Type::Number(number) = ty { Some(*number) } else { None }
}

pub fn integer(ty: &Type) -> Option<Number> {
    number(ty).filter(|number| !number.is_float())
}

/// C# computes on small integers as `int`; this brings the result back.
fn narrowed(ty: &Type, computed: &str) -> String {
    match number(ty) {
        Some(number) if number.bytes < 4 => format!("(({ty})({computed}))"),
        _ => format!("({computed})"),
    }
}
