//! What a library's author asks of the code: does it allocate, check a range or make a call, and on which line.

use serde::{Deserialize, Serialize};

use super::ContextId;

/// In the order in which reports list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    NotOptimised,
    Box,
    Closure,
    Allocation,
    NotInlined,
    CaughtException,
    IndirectCall,
    RangeCheck,
    LostVectors,
    NestedLoop,
    StructCopy,
    Division,
    UnfoldedStatic,
    Atomic,
    OverflowCheck,
    Call,
    ClassInit,
    /// A literal, a table or an imported function that has another value. It is no change for the worse.
    Constant,
}

impl FindingKind {
    pub const ALL: [Self; 18] = [
        Self::NotOptimised,
        Self::Box,
        Self::Closure,
        Self::Allocation,
        Self::NotInlined,
        Self::CaughtException,
        Self::IndirectCall,
        Self::RangeCheck,
        Self::LostVectors,
        Self::NestedLoop,
        Self::StructCopy,
        Self::Division,
        Self::UnfoldedStatic,
        Self::Atomic,
        Self::OverflowCheck,
        Self::Call,
        Self::ClassInit,
        Self::Constant,
    ];

    /// The name in JSON, SARIF and rules.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// What it means, as a heading.
    pub fn title(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::NotOptimised => ("not_optimised", "A method is compiled without optimisation"),
            Self::Box => ("box", "A value is boxed"),
            Self::Closure => ("closure", "A closure is allocated"),
            Self::Allocation => ("allocation", "An object is allocated"),
            Self::NotInlined => ("not_inlined", "A callee is not inlined"),
            Self::CaughtException => ("caught_exception", "An exception is caught in place of a test"),
            Self::IndirectCall => ("indirect_call", "A call's target is found at run time"),
            Self::RangeCheck => ("range_check", "An index is checked against a length"),
            Self::LostVectors => ("lost_vectors", "Vector instructions are narrower, or gone"),
            Self::NestedLoop => ("nested_loop", "Loops are nested more deeply"),
            Self::StructCopy => ("struct_copy", "A struct is copied"),
            Self::Division => ("division", "A division instruction is executed"),
            Self::UnfoldedStatic => ("unfolded_static", "A static field is no longer readonly"),
            Self::Atomic => ("atomic", "An atomic instruction is executed"),
            Self::OverflowCheck => ("overflow_check", "Arithmetic is checked for overflow"),
            Self::Call => ("call", "A method is called"),
            Self::ClassInit => ("class_init", "A class is checked for having been initialised"),
            Self::Constant => ("constant", "A constant has another value"),
        }
    }

    pub fn allocates(self) -> bool {
        matches!(self, Self::Allocation | Self::Box | Self::Closure)
    }

    pub fn calls(self) -> bool {
        matches!(self, Self::Call | Self::NotInlined | Self::IndirectCall)
    }

    /// Whether it takes two builds to find one.
    pub fn is_a_change(self) -> bool {
        matches!(self, Self::LostVectors | Self::NestedLoop | Self::UnfoldedStatic | Self::Constant)
    }
}

/// A line of source. Both parts are absent if there is no PDB.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// From the root of the repository or from the current folder, if it is under one of them.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// One call on the way from a method to a site.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    /// The callee.
    pub method: String,
    pub inlined: bool,
    /// Where it is called.
    #[serde(flatten)]
    pub place: Place,
}

/// One thing that a method's code does, outside the code that only throws.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub kind: FindingKind,
    /// The type, callee, field or size that it concerns. Empty if that is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// Why it is so, such as the JIT's reason for not inlining.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether it, or one of the calls that lead to it, is in a loop.
    pub in_loop: bool,
    #[serde(flatten)]
    pub place: Place,
    /// Outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<Step>,
    /// For a direct call of a method in the same [`Inventory`](super::Inventory), its index there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<u32>,
    /// With those of the calls that lead to it. Only a comparison needs them.
    #[serde(skip)]
    pub guards: Guards,
}

/// How many tests in the source decide whether a site runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guards {
    pub tests: u16,
    /// Those among them that look in a cache, as `??=` does.
    pub caches: u16,
    /// Those among the caches that are never filled, as with `??` in place of `??=`.
    pub unfilled: u16,
}

impl std::ops::Add for Guards {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tests: self.tests.saturating_add(other.tests),
            caches: self.caches.saturating_add(other.caches),
            unfilled: self.unfilled.saturating_add(other.unfilled),
        }
    }
}

/// A site, with the method that is answerable for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub method: String,
    pub collection: String,
    pub context: u32,
    /// The target, in a result that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(flatten)]
    pub site: Site,
    /// All of it as a sentence, less the place.
    pub message: String,
}

/// What a finding says of its site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tense {
    /// One build has it.
    Present,
    /// The diff has it, and the base does not.
    New,
    /// The base has it, and the diff does not.
    Gone,
    /// It is a call of code that could not be looked at.
    Unseen,
}

impl Site {
    pub fn new(kind: FindingKind, subject: impl Into<String>) -> Self {
        let subject = subject.into();
        let (place, via, guards) = Default::default();
        Self { kind, subject, reason: None, in_loop: false, place, via, callee: None, guards }
    }

    /// Whether it lies in another method's code, and not in an inlinee.
    pub fn is_in_a_callee(&self) -> bool {
        self.via.iter().any(|step| !step.inlined)
    }
}

impl Finding {
    pub fn new(id: &ContextId, target: Option<&str>, site: Site, tense: Tense) -> Self {
        Self {
            message: crate::view::wording::sentence(&id.name, &site, tense),
            method: id.name.clone(),
            collection: id.collection.clone(),
            context: id.context,
            target: target.map(String::from),
            site: Site { callee: None, guards: Guards::default(), ..site },
        }
    }

    /// What is equal for the findings of one method.
    pub fn owner(&self) -> (&str, u32) {
        (&self.collection, self.context)
    }

    /// Puts the gravest first.
    pub fn sort(findings: &mut [Self]) {
        fn rank(finding: &Finding) -> impl Ord {
            let Site { kind, in_loop, place, via, .. } = &finding.site;
            let is_mild = *kind > FindingKind::OverflowCheck;
            (is_mild, !in_loop, *kind, place, via.len(), &finding.method, &finding.collection)
        }
        findings.sort_by(|one, other| rank(one).cmp(&rank(other)));
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.file.iter().try_for_each(|file| f.write_str(file))?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}
