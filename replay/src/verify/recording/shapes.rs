//! The shapes of a method's values, as far as the recording tells them.
//!
//! Of a class, only the fields that the recorded compiles asked about are known. The rest stay zero, which is a valid
//! value of every type, so an input never breaks a rule that a JIT may rely on.

use std::collections::BTreeMap;
use std::rc::Rc;

use jit_ee::{ClassFlags, ClassHandle, SysVDescriptor};
use rustc_hash::FxHashMap;

pub const POINTER_SIZE: usize = 8;
pub const THIS: &str = "this";

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    /// The sign and scale of a `decimal`. Its arithmetic overruns a buffer if the scale is out of range.
    DecimalFlags,
    /// A reference. The class is null if the recording lacks it.
    Object(ClassHandle),
    /// A managed pointer, with the layout of what it points to if the recording has that.
    ByRef(Option<Rc<Layout>>),
    /// The same for an unmanaged one.
    Pointer(Option<Rc<Layout>>),
    /// The number of elements at the pointer before it, in a struct shaped like a span.
    Length,
}

impl Kind {
    pub fn is_address(&self) -> bool {
        matches!(self, Self::Object(_) | Self::ByRef(_) | Self::Pointer(_))
    }
}

/// A part of a value that has no parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    /// The way to it from the whole value, such as `.Front.Older`.
    pub path: String,
    pub offset: usize,
    pub size: usize,
    pub kind: Kind,
}

/// The bytes that no leaf covers are padding.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub size: usize,
    pub leaves: Vec<Leaf>,
    pub is_struct: bool,
    /// Whether it is a ref struct, which is never in the heap.
    pub is_byref_like: bool,
    pub system_v: Option<SysVDescriptor>,
    /// The member size of a struct that consists of floats or vectors of one size.
    pub uniform_member: Option<usize>,
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.size == other.size && self.leaves == other.leaves
    }
}

impl Layout {
    pub fn scalar(size: usize, kind: Kind) -> Self {
        Self { size, leaves: vec![Leaf { path: String::new(), offset: 0, size, kind }], ..Self::default() }
    }

    /// The leaves of this value where it is a part of a larger one.
    pub fn placed(&self, path: &str, offset: usize) -> impl Iterator<Item = Leaf> {
        self.leaves.iter().map(move |leaf| Leaf {
            path: [path, &leaf.path].concat(),
            offset: offset + leaf.offset,
            size: leaf.size,
            kind: leaf.kind.clone(),
        })
    }
}

#[derive(Clone, Debug)]
pub enum Class {
    String,
    Array(Rc<Layout>),
    Boxed(Rc<Layout>),
    /// `ancestry` starts with the class itself.
    Object {
        flags: ClassFlags,
        size: Option<usize>,
        ancestry: Vec<ClassHandle>,
    },
}

#[derive(Clone, Default)]
pub struct Types {
    pub classes: BTreeMap<ClassHandle, Class>,
    pub(super) names: FxHashMap<ClassHandle, Rc<str>>,
    /// The known fields that each class declares, by offset.
    pub(super) fields: FxHashMap<ClassHandle, BTreeMap<usize, (String, Rc<Layout>)>>,
    /// The classes that the code casts to or tests for, in the order in which they became known.
    pub(super) cast_targets: Vec<ClassHandle>,
}

impl Types {
    pub fn absorb(&mut self, other: &Types) {
        for (handle, class) in &other.classes {
            self.classes.entry(*handle).or_insert_with(|| class.clone());
        }
        self.names.extend(other.names.iter().map(|(handle, name)| (*handle, name.clone())));
        for target in &other.cast_targets {
            if !self.cast_targets.contains(target) {
                self.cast_targets.push(*target);
            }
        }
        for (handle, fields) in &other.fields {
            let known = self.fields.entry(*handle).or_default();
            fields.iter().for_each(|(offset, field)| _ = known.entry(*offset).or_insert_with(|| field.clone()));
        }
    }

    pub fn name(&self, class: ClassHandle) -> &str {
        self.names.get(&class).map_or("", |name| name)
    }

    /// Empty for strings, arrays and boxes.
    pub fn flags(&self, class: ClassHandle) -> ClassFlags {
        match self.classes.get(&class) {
            Some(Class::Object { flags, .. }) => *flags,
            _ => ClassFlags::empty(),
        }
    }

    pub fn has_elements(&self, class: ClassHandle) -> bool {
        matches!(self.classes.get(&class), Some(Class::String | Class::Array(_)))
    }

    /// Whether `class` is known to be `ancestor` or to derive from it.
    pub fn derives_from(&self, class: ClassHandle, ancestor: ClassHandle) -> bool {
        class == ancestor
            || self.name(ancestor) == "System.Object"
            || matches!(self.classes.get(&class), Some(Class::Object { ancestry, .. }) if ancestry.contains(&ancestor))
    }

    /// The classes that the code casts to, and that a value of class `declared` may have.
    pub fn subclasses(&self, declared: ClassHandle) -> Vec<ClassHandle> {
        let is_interface = |class| self.flags(class).contains(ClassFlags::INTERFACE);
        let may_implement = |class| is_interface(declared) && matches!(self.classes[&class], Class::Object { .. });
        let fits = |&class: &ClassHandle| {
            class != declared && !is_interface(class) && (self.derives_from(class, declared) || may_implement(class))
        };
        self.cast_targets.iter().copied().filter(fits).collect()
    }

    /// The offset, name and layout of each known field of an object.
    pub fn fields_of<'t>(&'t self, ancestry: &'t [ClassHandle]) -> impl Iterator<Item = (usize, &'t str, &'t Layout)> {
        let fields = ancestry.iter().rev().filter_map(|class| self.fields.get(class)).flatten();
        fields.map(|(offset, (name, layout))| (*offset, name.as_str(), &**layout))
    }
}

pub struct Signature {
    pub this: Option<Layout>,
    pub has_generic_context: bool,
    pub parameters: Vec<Layout>,
    pub result: Option<Layout>,
}

impl Signature {
    /// The name and layout of `this`, if there is one, and of each parameter.
    pub fn arguments(&self) -> impl Iterator<Item = (String, &Layout)> {
        let parameters = self.parameters.iter().enumerate().map(|(index, layout)| (format!("arg{index}"), layout));
        self.this.iter().map(|this| (THIS.to_owned(), this)).chain(parameters)
    }
}
