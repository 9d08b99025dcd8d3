//! A method's lambdas as its callees, so that code which moves into one or out of one is matched like any other.

use jit_reports::{FindingKind, Site, source_name};

use super::Survey;
use crate::codediff::names::{is_lambda, type_arguments};
use crate::record::pmi::MethodId;
use crate::record::pmi::description::MentionKind;

/// A call of each lambda that the method `index` makes a delegate of. One that `is_new` counts only if something may
/// run it on the method's behalf: a callback that is merely stored is like any other new method.
pub fn calls(survey: &Survey, index: u32, is_new: impl Fn(u32) -> bool) -> Vec<Site> {
    let Some(own) = survey.examined[index as usize].own() else { return Vec::new() };
    let methods = &survey.inventory.methods;
    let name = |index: u32| &methods[index as usize].id.name;
    let likeness = |&other: &u32| {
        type_arguments(name(other)).zip(type_arguments(name(index))).filter(|(its, own)| its == own).count()
    };
    let call = |part: MethodId| {
        let callee = survey.instances(part).iter().copied().max_by_key(likeness)?;
        let counts = is_lambda(name(callee))
            && (!is_new(callee) || delegate_of(survey, own, part).is_none_or(|class| may_run(survey, index, &class)));
        let place = methods[callee as usize].place.clone();
        counts.then(|| Site { callee: Some(callee), place, ..Site::new(FindingKind::Call, name(callee)) })
    };
    survey.facts.parts(own).into_iter().filter_map(call).collect()
}

/// The IL takes the lambda's address, and then calls the delegate's constructor.
fn delegate_of(survey: &Survey, own: MethodId, lambda: MethodId) -> Option<String> {
    let mut pairs = survey.facts.method(own).mentions.array_windows();
    let [_, constructor] = pairs.find(|[pointer, _]| {
        pointer.kind == MentionKind::MethodPointer && survey.facts.named_exactly(&pointer.name).any(|id| id == lambda)
    })?;
    source_name(&constructor.name).strip_suffix(":.ctor").map(String::from)
}

/// Whether the method returns a delegate of `class`, or it or a callee invokes one, or hands one to code that is not seen.
fn may_run(survey: &Survey, index: u32, class: &str) -> bool {
    let method = &survey.inventory.methods[index as usize];
    let reach = survey.inventory.reach_from(index);
    let sites = method.sites.iter().chain(reach.methods().flat_map(|callee| &callee.method().sites));
    let mut unseen = sites.filter(|site| site.kind.calls() && site.callee.is_none());
    method.id.name.split_once("):").is_some_and(|(_, result)| result.contains(class))
        || unseen.any(|call| call.subject.contains(class) || call.via.iter().any(|step| step.method.contains(class)))
}
