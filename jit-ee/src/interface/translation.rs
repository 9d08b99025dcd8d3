//! A description, checked and worked out into what a bridge does for each slot and each struct.

use std::sync::atomic::{AtomicBool, Ordering};

use super::layouts::{Content, LOCAL_COUNT};
use super::numbers::{Bits, Numbering};
use super::own::MAX_PARAMETERS;
use super::*;
use crate::Question;

pub(super) const MAX_SLOTS: usize = 256;
pub(super) const MAX_STRUCT_SIZE: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    ToNative,
    ToForeign,
}

impl Way {
    /// The source, and then the destination.
    pub(super) fn ends<T>(self, native: T, foreign: T) -> (T, T) {
        match self {
            Self::ToNative => (foreign, native),
            Self::ToForeign => (native, foreign),
        }
    }

    pub(super) fn back(self) -> Self {
        self.ends(Self::ToNative, Self::ToForeign).0
    }
}

pub(crate) struct Translation {
    /// One for each of the version's slots.
    pub(super) routes: Vec<Route>,
    /// The slot of each question, if the version has it.
    pub(super) slots: Vec<Option<usize>>,
    /// One for each [`Struct`].
    pub(super) structs: Vec<Conversion>,
    pub(super) helpers: Numbering,
    pub(super) flags: Bits,
    pub(super) sets: Bits,
    pub(super) settings: Encoding,
    /// Where a native `PatchpointInfo` has its number of locals, and where a foreign one has.
    pub(super) local_count: [usize; 2],
}

/// How one of the version's slots corresponds to a question.
pub(super) struct Route {
    pub(super) target: Target,
    /// In the version's order.
    pub(super) parameters: Vec<Crossing>,
    /// How many parameters the target has.
    pub(super) native_count: usize,
    pub(super) result: Shape,
    /// Whether the arguments and the result can be passed on as they are.
    pub(super) is_plain: bool,
    /// Whether the runtime must be asked only about the method being compiled, which is the first argument.
    pub(super) is_root_only: bool,
    pub(super) is_used: AtomicBool,
}

pub(super) enum Target {
    Table(Question),
    Own(OwnQuestion),
}

/// A parameter of a slot.
pub(super) struct Crossing {
    /// Its position among the native parameters.
    pub(super) native: usize,
    pub(super) shape: Shape,
    /// Whether it is a [`Parameter::Cell`].
    pub(super) is_cell: bool,
}

pub(super) struct Conversion {
    pub(super) foreign_size: usize,
    /// Each field that both versions have, and its foreign offset.
    pub(super) fields: Vec<(Field, usize)>,
    /// Whether the same bytes mean the same to both versions.
    pub(super) is_plain: bool,
}

impl Translation {
    pub(super) fn new(description: &Description) -> Result<Self, String> {
        check_slots(description)?;
        let mut structs = Vec::new();
        for &of in Struct::ALL {
            let conversion = Conversion::new(&description.layout(of), &structs);
            structs.push(conversion.map_err(|problem| format!("{}: {problem}", of.name()))?);
        }
        let routes = description.slots.iter().map(|name| {
            Route::new(name, description, &structs).map_err(|problem| format!("the slot {name}: {problem}"))
        });
        let routes: Vec<_> = routes.collect::<Result<_, _>>()?;
        let slot_of = |question| routes.iter().position(|it| matches!(it.target, Target::Table(it) if it == question));
        let offset = |layout: StructLayout, field| {
            layout.offset(field).ok_or_else(|| format!("{} must have {field}", layout.of.name()))
        };
        if offset(description.layout(Struct::Lookup), "lookupKind")?
            + offset(description.layout(Struct::LookupKind), "needsRuntimeLookup")?
            != 0
        {
            return Err(format!("{} must start with needsRuntimeLookup", Struct::Lookup.name()));
        }
        Ok(Self {
            slots: Question::ALL.iter().copied().map(slot_of).collect(),
            routes,
            structs,
            helpers: Numbering::of_helpers(description)?,
            flags: Bits::of_flags(description)?,
            sets: Bits::of_sets(description)?,
            settings: description.settings,
            local_count: [
                offset(StructLayout::native(Struct::PatchpointInfo), LOCAL_COUNT)?,
                offset(description.layout(Struct::PatchpointInfo), LOCAL_COUNT)?,
            ],
        })
    }

    pub(super) fn has_used(&self, slot: usize) -> bool {
        self.routes[slot].is_used.load(Ordering::Relaxed)
    }
}

fn check_slots(description: &Description) -> Result<(), String> {
    let slots = &description.slots;
    if slots.len() > MAX_SLOTS {
        return Err(format!("it exceeds the limit of {MAX_SLOTS} slots"));
    }
    let signatures = description.signatures.iter().map(|signature| signature.question.name());
    let explained = Vec::from_iter(signatures.chain(description.own_questions.iter().map(|own| &*own.name)));
    if let Some(name) = explained.iter().find(|name| !slots.iter().any(|slot| slot == *name)) {
        return Err(format!("{name} is not among the slots"));
    }
    let layouts = Vec::from_iter(description.layouts.iter().map(|layout| layout.of.name()));
    let repeated =
        [Vec::from_iter(slots.iter().map(String::as_str)), explained, layouts].into_iter().find_map(|names| {
            names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)).map(|(_, name)| *name)
        });
    repeated.map_or(Ok(()), |name| Err(format!("{name} is listed twice")))
}

impl Route {
    fn new(name: &str, description: &Description, structs: &[Conversion]) -> Result<Self, String> {
        let (target, parameters, result) = match description.own_questions.iter().find(|own| own.name == name) {
            Some(own) if matches!(own.result, Shape::Output(_) | Shape::Struct(..)) => {
                return Err(format!("a result cannot be {}", own.result));
            }
            Some(own) => (Target::Own(own.clone()), in_order(own.parameters.iter().copied()), own.result),
            None => {
                let unknown = || format!("{} lacks it, so it must be among [own questions]", Interface::native());
                let question = Question::named(name).ok_or_else(unknown)?;
                let parameters = match description.signatures.iter().find(|it| it.question == question) {
                    Some(signature) => signature.parameters.iter().map(|it| Crossing::new(question, it)).collect(),
                    None => Ok(in_order(question.parameters().into_iter().map(|(_, shape)| shape))),
                };
                (Target::Table(question), parameters?, question.result())
            }
        };
        if parameters.len() > MAX_PARAMETERS {
            return Err(format!("it exceeds the limit of {MAX_PARAMETERS} parameters"));
        }
        let is_plain_shape = |shape| match shape {
            Shape::Helper | Shape::Isa => false,
            Shape::Struct(pointee, _) => structs[pointee as usize].is_plain,
            _ => true,
        };
        let is_plain = !description.signatures.iter().any(|signature| signature.question.name() == name)
            && parameters.iter().map(|parameter| parameter.shape).chain([result]).all(is_plain_shape);
        let native_count = match &target {
            Target::Table(question) => question.parameters().len(),
            Target::Own(own) => own.parameters.len(),
        };
        let is_root_only = description.root_only.iter().any(|question| question.name() == name);
        if is_root_only && !parameters.iter().any(|it| (it.native, it.shape) == (0, Shape::Method)) {
            return Err("it is not about a method, so it cannot be [root only]".into());
        }
        Ok(Self { target, parameters, native_count, result, is_plain, is_root_only, is_used: AtomicBool::new(false) })
    }
}

fn in_order(shapes: impl Iterator<Item = Shape>) -> Vec<Crossing> {
    shapes.enumerate().map(|(native, shape)| Crossing { native, shape, is_cell: false }).collect()
}

impl Crossing {
    fn new(question: Question, parameter: &Parameter) -> Result<Self, String> {
        let (Parameter::Same(wanted) | Parameter::Cell(wanted)) = parameter;
        let ours = question.parameters();
        let native = ours.iter().position(|(name, _)| name == wanted).ok_or_else(|| {
            format!("{wanted} is none of its parameters, {}", Vec::from_iter(ours.iter().map(|it| it.0)).join(", "))
        })?;
        let crossing = Self { native, shape: ours[native].1, is_cell: matches!(parameter, Parameter::Cell(_)) };
        let is_lookup = crossing.shape == Shape::Struct(Struct::ConstLookup, Passing::Out);
        if crossing.is_cell && !(is_lookup && question.result() == Shape::Void) {
            return Err(format!("{wanted} is not a {} that could be the result", Struct::ConstLookup.name()));
        }
        Ok(crossing)
    }
}

impl Conversion {
    /// `earlier` has the structs that this one may hold.
    fn new(layout: &StructLayout, earlier: &[Self]) -> Result<Self, String> {
        let is_native = *layout == StructLayout::native(layout.of);
        let foreign_size = layout.size as usize;
        if !is_native && !layout.of.can_differ() {
            return Err("its layout cannot differ".into());
        }
        if foreign_size > MAX_STRUCT_SIZE {
            return Err(format!("it exceeds the limit of {MAX_STRUCT_SIZE} bytes"));
        }
        let ours = layout.of.fields();
        let mut fields = Vec::new();
        for (name, offset) in &layout.offsets {
            let field = *ours.iter().find(|field| field.name == name).ok_or_else(|| {
                format!("there is nowhere to store {name}; make the question that fills it one of [own questions]")
            })?;
            fields.push((field, *offset as usize));
        }
        let size_of = |field: &Field| field.nested().map_or(field.size, |it| earlier[it as usize].foreign_size);
        let is_arm = |field: &Field| matches!(field.content, Content::Arm { .. });
        for (index, (field, offset)) in fields.iter().enumerate() {
            let end = offset + size_of(field);
            let overlaps = |(other, start): &(Field, usize)| {
                *start < end && *offset < start + size_of(other) && !(is_arm(field) && is_arm(other))
            };
            if end > foreign_size || fields[..index].iter().any(overlaps) {
                return Err(format!("there is no room for the {} bytes of {} at {offset}", size_of(field), field.name));
            }
        }
        let is_plain = |field: &Field| match field.nested() {
            Some(nested) => earlier[nested as usize].is_plain,
            None => matches!(field.content, Content::Bytes),
        };
        Ok(Self { foreign_size, is_plain: is_native && ours.iter().all(is_plain), fields })
    }
}
