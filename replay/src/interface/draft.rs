//! Drafting a description from a runtime's headers.

use std::path::Path;

use anyhow::{Result, ensure};
use jit_ee::interface::*;
use jit_ee::{Question, Role};

use super::enums;
use super::headers::{Headers, Method, Type};

const INFO_CLASS: &str = "ICorJitInfo";
const HOST_CLASS: &str = "ICorJitHost";
/// The two small vtables, which a description cannot change.
const FIXED_CLASSES: [(&str, &str); 2] = [
    ("ICorJitCompiler", "compileMethod ProcessShutdownWork getVersionIdentifier setTargetOS"),
    (
        HOST_CLASS,
        "allocateMemory freeMemory getIntConfigValue getStringConfigValue freeStringConfigValue allocateSlab freeSlab",
    ),
];
/// Only JITs read these, so nothing is lost if one is stored whole.
const UNREAD: [Struct; 3] = [Struct::InlinedCallFrameInfo, Struct::EeInfo, Struct::AsyncInfo];
const TEXT_TYPES: [&str; 3] = ["char", "char16_t", "WCHAR"];

pub struct Draft {
    pub description: Description,
    /// What a person has to settle, a sentence each.
    pub unmatched: Vec<String>,
}

struct Drafter {
    headers: Headers,
    description: Description,
    unmatched: Vec<String>,
    /// The structs among [`UNREAD`] that have fields which ours lack.
    stored_whole: Vec<Struct>,
}

impl Draft {
    pub fn of(checkout: &Path, name: Option<String>) -> Result<Self> {
        let headers = Headers::read(checkout)?;
        ensure!(!headers.vtable(INFO_CLASS).is_empty(), "the headers in {} have no {INFO_CLASS}", checkout.display());
        let guid = headers.guid;
        let name = name.or_else(|| Interface::find(guid).map(ToString::to_string));
        let name = name.unwrap_or_else(|| format!(".NET ({})", &guid_text(guid)[..8]));
        // The headers do not say this.
        let root_only = Interface::find(guid).map(|known| known.description().root_only.clone()).unwrap_or_default();
        let description = Description { name, guid, root_only, ..Description::default() };
        let unmatched = enums::renumbered(&headers);
        let mut drafter = Drafter { headers, description, unmatched, stored_whole: Vec::new() };
        drafter.small_vtables();
        Struct::ALL.iter().for_each(|of| drafter.layout(*of));
        drafter.slots();
        drafter.numbers();
        let Drafter { description, mut unmatched, .. } = drafter;
        unmatched.extend(Interface::parse(&description.to_string()).err());
        Ok(Self { description, unmatched })
    }
}

impl Drafter {
    fn small_vtables(&mut self) {
        for (class, ours) in FIXED_CLASSES {
            let theirs = Vec::from_iter(self.headers.vtable(class).iter().map(|method| method.name.as_str())).join(" ");
            if theirs != ours {
                self.unmatched.push(format!("{class} has the slots [{theirs}], not [{ours}], which takes new code"));
            }
        }
        let host = self.headers.vtable(HOST_CLASS);
        if host.iter().flat_map(|method| &method.parameters).any(|ty| TEXT_TYPES[1..].contains(&&*ty.name)) {
            self.description.settings = Encoding::Utf16;
        }
    }

    /// A struct that the headers lack keeps its native layout, which nothing then uses.
    fn layout(&mut self, of: Struct) {
        let name = of.name();
        let Some(record) = self.headers.records.get(name) else { return };
        let Some(room) = record.room else {
            return self.unmatched.push(format!("{name} has a field of unknown size, so check its layout by hand"));
        };
        let ours = of.fields();
        let has_place = |theirs: &&super::headers::Field| {
            ours.iter().any(|it| it.name == theirs.name && (it.size == theirs.size || it.nested().is_some()))
        };
        let (placed, others): (Vec<_>, Vec<_>) = record.fields.iter().partition(has_place);
        // The other arms of a union need no place.
        let lost = Vec::from_iter(others.into_iter().filter(|it| !placed.iter().any(|arm| arm.offset == it.offset)));
        let holds_whole = ours.iter().filter_map(Field::nested).any(|nested| self.stored_whole.contains(&nested));
        if UNREAD.contains(&of) && (holds_whole || !lost.is_empty()) {
            return self.stored_whole.push(of);
        }
        for field in lost {
            let place = format!("{} bytes at {}", field.size, field.offset);
            self.unmatched.push(format!("{name} has no place for {} ({place}); is it renamed?", field.name));
        }
        let offsets = placed.iter().map(|field| (field.name.clone(), field.offset as u32)).collect();
        let layout = StructLayout { of, size: room.size as u32, offsets };
        if layout != StructLayout::native(of) {
            self.description.layouts.push(layout);
        }
    }

    fn slots(&mut self) {
        for method in self.headers.vtable(INFO_CLASS) {
            let Method { name, parameters, result } = method;
            self.description.slots.push(name.clone());
            let shapes = Vec::from_iter(parameters.iter().map(|ty| self.shape(ty)));
            let result = if result.pointers > 0 { Shape::Word } else { self.shape(result) };
            let question = Question::named(name);
            let is_whole = |shape: &Shape| matches!(shape, Shape::Struct(of, _) if self.stored_whole.contains(of));
            let matched =
                question.filter(|it| fits(it.result(), result)).and_then(|it| Some((it, matched(it, &shapes)?)));
            match matched {
                Some((question, _)) if shapes.iter().any(is_whole) => {
                    self.description.own_questions.push(self.own_question(method, question.role(), result));
                }
                Some((question, parameters)) if parameters.len() == question.parameters().len() => {}
                Some((question, parameters)) => {
                    let signature = Signature { question, parameters };
                    self.unmatched.push(format!("{name} lacks parameters; is it {signature}?"));
                    self.description.signatures.push(signature);
                }
                None => {
                    let own = self.own_question(method, Role::Own, result);
                    let news = if question.is_some() { "has another signature" } else { "is new" };
                    self.unmatched.push(format!("{name} {news}; is it `{own}`?"));
                    self.description.own_questions.push(own);
                }
            }
        }
    }

    fn shape(&self, ty: &Type) -> Shape {
        let size =
            self.headers.room_of(&Type { pointers: ty.pointers.saturating_sub(1), ..ty.clone() }).map(|it| it.size);
        match (ty.pointers, &*ty.name, Struct::named(&ty.name), size) {
            (1.., _, Some(of), _) => Shape::Struct(of, Passing::In),
            (1, name, ..) if ty.is_const || TEXT_TYPES.contains(&name) => Shape::Word,
            (1.., .., size) => size.filter(|size| *size > 0).map_or(Shape::Word, Shape::Output),
            (0, "void", ..) => Shape::Void,
            (0, "CORINFO_METHOD_HANDLE", ..) => Shape::Method,
            (0, "CORINFO_CLASS_HANDLE", ..) => Shape::Class,
            (0, "CORINFO_FIELD_HANDLE", ..) => Shape::Field,
            (0, "CorInfoHelpFunc", ..) => Shape::Helper,
            (0, "CORINFO_InstructionSet", ..) => Shape::Isa,
            (0, .., Some(1)) => Shape::Bool,
            (0, .., Some(2)) => Shape::Short,
            (0, .., Some(4)) => Shape::Int,
            (0, ..) => Shape::Word,
        }
    }

    /// A pointer to anything but a signature or a token is taken for an output.
    fn own_question(&self, method: &Method, role: Role, result: Shape) -> OwnQuestion {
        let shape = |ty: &Type| match self.shape(ty) {
            input @ Shape::Struct(Struct::SigInfo | Struct::ResolvedToken, _) => input,
            Shape::Struct(of, _) => self
                .headers
                .records
                .get(of.name())
                .and_then(|it| it.room)
                .map_or(Shape::Word, |it| Shape::Output(it.size)),
            other => other,
        };
        let parameters = Vec::from_iter(method.parameters.iter().map(shape));
        let is_silent = result == Shape::Void && !parameters.iter().any(|shape| matches!(shape, Shape::Output(_)));
        OwnQuestion::new(&method.name, if is_silent { Role::Effect } else { role }, parameters, result)
    }

    fn numbers(&mut self) {
        let items = |name: &str, prefix: &str, limit: i64| -> Numbers {
            let items = self.headers.enums.get(name).into_iter().flatten().filter(|(_, it)| (0..limit).contains(it));
            let named =
                items.filter_map(|(item, number)| Some((item.strip_prefix(prefix)?.to_owned(), *number as u32)));
            named
                .filter(|(item, _)| !["COUNT", "ILLEGAL", "NONE"].contains(&&**item) && !item.starts_with("UNUSED"))
                .collect()
        };
        let description = &mut self.description;
        description.helpers = items("CorInfoHelpFunc", "CORINFO_HELP_", u16::MAX.into());
        description.flags = items("CorJitFlag", "CORJIT_FLAG_", u64::BITS.into());
        description.instruction_sets = items("CORINFO_InstructionSet", "InstructionSet_", u16::MAX.into());
        let has = |name: &String| description.instruction_sets.iter().any(|(set, _)| same_name(set, name));
        // The headers do not say which sets belong together, but another description may.
        for (whole, parts) in Interface::all().iter().flat_map(|known| &known.description().groups) {
            let parts = Vec::from_iter(parts.iter().filter(|part| has(part)).cloned());
            if !has(whole) && !parts.is_empty() && !description.groups.iter().any(|(known, _)| known == whole) {
                description.groups.push((whole.clone(), parts));
            }
        }
    }
}

/// The table has many pointers as plain words, and a header does not say which way a pointer's data goes.
fn fits(ours: Shape, theirs: Shape) -> bool {
    match (ours, theirs) {
        (Shape::Struct(ours, _), Shape::Struct(theirs, _)) => ours == theirs,
        (Shape::Word, Shape::Output(_) | Shape::Struct(..))
        | (Shape::Struct(Struct::PatchpointInfo, _), Shape::Word) => true,
        _ => ours == theirs,
    }
}

/// The parameters of `question` that `theirs` are, if they are some of them in the same order.
fn matched(question: Question, theirs: &[Shape]) -> Option<Vec<Parameter>> {
    let mut ours = question.parameters().into_iter();
    theirs.iter().map(|theirs| Some(Parameter::Same(ours.find(|(_, ours)| fits(*ours, *theirs))?.0.into()))).collect()
}
