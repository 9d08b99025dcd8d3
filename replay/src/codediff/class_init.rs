//! Keeps the order in which classes were initialised from showing as a diff.
//!
//! Once a class's constructor has run, a JIT drops the check for it and folds the class's `static readonly` fields. Two
//! recordings of running programs can catch a method on either side of that moment. Neither recording holds the
//! answers for the other case, so such a pair is left out, with the reason.

use std::collections::BTreeSet;

use jit_collections::{Context, names};
use jit_ee::server::{ClassInit, Symbol};
use jit_reports::Sides;

use super::build::Version;
use super::names::without_ordinals;
use crate::disasm::KnownNames;

/// The classes that a context asked about, by name.
#[derive(Default)]
pub struct ClassStates {
    initialised: BTreeSet<String>,
    pending: BTreeSet<String>,
}

impl ClassStates {
    /// `known` has the classes of the members that were met before.
    pub fn of(context: &Context, known: &mut KnownNames) -> Self {
        let mut states = Self::default();
        for ClassInit { member, has_run } in
            context.own_answers().filter_map(|own| ClassInit::find(own.key, own.answer))
        {
            let ask = || {
                context.inspect(|info, _| match member {
                    Symbol::StaticField(field) => names::class(info, info.get_field_class(field)),
                    Symbol::Method(method) => names::class(info, info.get_method_class(method)),
                    other => names::symbol(info, other),
                })
            };
            if !known.contains_key(&member) {
                known.extend(ask().map(|name| (member, without_ordinals(&name))));
            }
            let set = if has_run { &mut states.initialised } else { &mut states.pending };
            set.extend(known.get(&member).cloned());
        }
        states
    }
}

/// For a recording of assemblies, in which none of their code runs. One of their classes is then pending exactly if it
/// has a constructor, so a difference in its state is an edit, and has to show.
pub(super) fn trust_own_classes(methods: &mut [Version]) {
    let constructed = methods.iter().filter_map(|method| method.id.name.strip_suffix(":.cctor()"));
    let own: BTreeSet<_> = constructed.map(|class| without_ordinals(definition(class))).collect();
    for method in methods {
        method.classes.pending.retain(|class| !own.contains(definition(class)));
    }
}

/// For assemblies on two runtimes. Which classes each has initialised as it starts is part of what the upgrade does.
pub(super) fn trust_runtime(methods: &mut [Version]) {
    methods.iter_mut().for_each(|method| method.classes = ClassStates::default());
}

/// A class's name without its type arguments.
fn definition(class: &str) -> &str {
    class.split('[').next().unwrap_or(class)
}

/// Why the two versions cannot be compared: one has code to initialise a class that for the other was initialised.
pub(super) fn obstacle(pair: &Sides<Version>) -> Option<String> {
    let late = |early: &Version, late: &Version| {
        let mut disputed = early.classes.pending.intersection(&late.classes.initialised);
        disputed.find(|class| !late.classes.pending.contains(*class) && early.code.contains(*class)).cloned()
    };
    let class = late(&pair.base, &pair.diff).or_else(|| late(&pair.diff, &pair.base))?;
    Some(format!("{class} was initialised in one recording and not yet in the other"))
}
