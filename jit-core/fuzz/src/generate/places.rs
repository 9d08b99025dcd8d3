//! Variables, and the paths from them to fields and elements.

use super::Generator;
use super::types::Type;
use crate::source::Node;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub writable: bool,
    pub role: Role,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Local,
    Static,
    /// A `ref` local, which can be pointed elsewhere.
    Alias,
    /// The counter of a loop over the named array or span.
    Index(String),
}

impl Variable {
    pub fn local(name: String, ty: Type) -> Self {
        Self { name, ty, writable: true, role: Role::Local }
    }

    pub fn shared(name: String, ty: Type) -> Self {
        Self { role: Role::Static, ..Self::local(name, ty) }
    }

    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }
}

pub struct Place {
    pub text: String,
    pub ty: Type,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Generator {
    /// A variable, or a part of one, whose type passes the test.
    pub(super) fn place_where(&self, access: Access, test: &dyn Fn(&Type) -> bool) -> Option<Place> {
        let usable = |variable: &&Variable| (variable.writable || access == Access::Read) && variable.ty.contains(test);
        let variables: Vec<&Variable> = self.variables.iter().filter(usable).collect();
        // The later of two picks, since locals are more interesting than statics.
        let variable = variables[self.random.pick_from(0..variables.len())?.max(self.random.below(variables.len()))];
        let mut place = Place { text: variable.name.clone(), ty: variable.ty.clone() };
        loop {
            let inner = place.ty.parts().iter().enumerate().filter(|(_, part)| part.contains(test));
            let step = self.random.pick_from(inner).filter(|_| !test(&place.ty) || self.random.percent(65));
            let Some((field, ty)) = step else { return Some(place) };
            let text = match place.ty.element() {
                Some(_) => format!("{}[{}]", place.text, self.index_into(&place.text)),
                None => format!("{}.F{field}", place.text),
            };
            place = Place { text, ty: ty.clone() };
        }
    }

    pub(super) fn place(&self, access: Access, ty: &Type) -> Option<String> {
        self.place_where(access, &|candidate| candidate == ty).map(|place| place.text)
    }

    /// A writable place, now and then reached in a way that hides or blurs which one it is.
    pub(super) fn reference(&mut self, ty: &Type) -> Option<String> {
        let place = self.place(Access::Write, ty)?;
        if ty.is_span() {
            return Some(place);
        }
        Some(match self.random.below(40) {
            0 => format!("Escape(ref {place})"),
            1 => format!(
                "Pick({}, ref {place}, ref {})",
                self.expression(&Type::Bool, 1),
                self.place(Access::Write, ty)?
            ),
            2 => {
                format!("({} ? ref {place} : ref {})", self.expression(&Type::Bool, 1), self.place(Access::Write, ty)?)
            }
            3..=6 => self.view(Access::Write, ty).unwrap_or(place),
            _ => place,
        })
    }

    /// The first bytes of some other place, seen as the given type.
    pub(super) fn view(&self, access: Access, ty: &Type) -> Option<String> {
        let size = ty.raw_size().filter(|_| self.pool.may_share_bytes(ty))?;
        let fits = |other: &Type| other != ty && self.pool.may_share_bytes(other) && other.raw_size() >= Some(size);
        let Place { text, ty: other } = self.place_where(Access::Write, &fits)?;
        Some(if access == Access::Read && other.raw_size() == Some(size) && self.random.percent(50) {
            format!("Unsafe.BitCast<{other}, {ty}>({text})")
        } else {
            format!("Unsafe.As<{other}, {ty}>(ref {text})")
        })
    }

    /// Arrays are made with at least two elements, so most of these indices are in range.
    fn index_into(&self, array: &str) -> String {
        let counters = || self.variables.iter().filter(|variable| matches!(variable.role, Role::Index(_)));
        let own = counters().rfind(|counter| matches!(&counter.role, Role::Index(over) if over == array));
        let int = Type::Number(super::types::INT);
        let ints = self.variables.iter().filter(|variable| variable.ty == int);
        let any = self.random.pick_from(ints).map_or("1", |variable| &variable.name);
        if self.takes_risk() {
            let near = own.or(self.random.pick_from(counters())).map_or(any, |counter| &counter.name);
            let offset = self.random.pick(&["", " + 1", " - 1", " * 2", " % 3", " & 3", " >> 1"]);
            return format!("{near}{offset}");
        }
        match own {
            Some(counter) if self.random.percent(80) => counter.name.clone(),
            // Long paths are not repeated, or nested arrays would double the text at each level.
            _ if array.len() < 12 && self.random.percent(25) => {
                self.random.pick(&[format!("{array}.Length - 1"), format!("(int)((uint){any} % (uint){array}.Length)")])
            }
            _ => self.random.pick(&["0".to_owned(), "1".to_owned(), format!("{any} & 1")]),
        }
    }

    /// Statements that add the given percentage of a value's numbers to the checksum.
    pub(super) fn observe(&self, text: &str, ty: &Type, percent: usize) -> Vec<Node> {
        let mut calls = String::new();
        self.observe_into(text, ty, percent, &mut calls);
        (!calls.is_empty()).then(|| Node::line(calls.trim_end())).into_iter().collect()
    }

    fn observe_into(&self, text: &str, ty: &Type, percent: usize, calls: &mut String) {
        match ty {
            Type::Record(record) => {
                for (index, field) in record.fields.iter().enumerate() {
                    self.observe_into(&format!("{text}.F{index}"), field, percent, calls);
                }
            }
            Type::Nullable(inner) => {
                self.observe_into(&format!("{text}.HasValue"), &Type::Bool, percent, calls);
                if inner.is_unmanaged() {
                    self.observe_into(&format!("{text}.GetValueOrDefault()"), inner, percent, calls);
                }
            }
            Type::Array(element) | Type::Span(element) if self.random.percent(percent) => {
                let item = format!("x{}", calls.len());
                calls.push_str(&format!("foreach (var {item} in {text}) {{ "));
                self.observe_into(&item, element, percent, calls);
                calls.push_str("} ");
            }
            Type::Number(number) if !number.is_float() && self.random.percent(percent) => {
                calls.push_str(&format!("See((long){text}); "));
            }
            Type::Number(number) if !number.is_float() => {}
            Type::Number(_) | Type::Bool | Type::Vector if self.random.percent(percent) => {
                calls.push_str(&format!("See({text}); "));
            }
            _ => {}
        }
    }
}
