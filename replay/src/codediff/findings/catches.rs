//! Tells a `catch` that does the work of a test, and so runs in the ordinary course of things, from one for mishaps.

use jit_reports::{FindingKind, Site, source_name};

use crate::codediff::facts::Facts;
use crate::record::pmi::MethodId;
use crate::record::pmi::description::{Catch, Mention};

/// A `catch` of one of these says nothing of what is thrown.
const ANY: [&str; 3] = ["System.Object", "System.Exception", "System.SystemException"];

/// The framework's exceptions that tell of a value, which a test or a `Try` method could have done.
const AVOIDABLE: [&str; 15] = [
    "System.ArgumentException",
    "System.ArgumentNullException",
    "System.ArgumentOutOfRangeException",
    "System.ArithmeticException",
    "System.Collections.Generic.KeyNotFoundException",
    "System.DivideByZeroException",
    "System.FormatException",
    "System.IndexOutOfRangeException",
    "System.InvalidCastException",
    "System.InvalidOperationException",
    "System.IO.EndOfStreamException",
    "System.NullReferenceException",
    "System.OverflowException",
    "System.Text.DecoderFallbackException",
    "System.UriFormatException",
];

/// How the names of the framework's methods end that throw for an ordinary outcome, and have a twin that does not.
const THROWING_TWINS: [&str; 15] = [
    ":Parse",
    ":ParseExact",
    "Convert:FromBase64String",
    "Convert:FromHexString",
    "Convert:ToInt32",
    "Convert:ToInt64",
    "Convert:ToDouble",
    "Convert:ToDecimal",
    "System.Guid:.ctor",
    "Dictionary`2:get_Item",
    "Queue`1:Dequeue",
    "Stack`1:Pop",
    "Enumerable:First",
    "Enumerable:Single",
    "System.Uri:.ctor",
];

/// Parts of the names of exceptions that tell of a caller's mistake. Almost any callee may throw one, and none is meant to.
const MISUSE: [&str; 4] = ["System.Argument", "ObjectDisposed", "NotSupported", "NotImplemented"];

/// How many calls may lie between a `try` and a throw: one of a callee, and one of that one's throw helper.
const CALL_DEPTH: u32 = 2;

/// Nothing unless `catch`, which is one of `body`'s, is likely to run.
pub fn site(facts: &Facts, body: MethodId, catch: &Catch) -> Option<Site> {
    let mut tried = facts.method(body).mentions.iter().filter(|mention| catch.code.contains(&mention.il_offset));
    let thrower = tried.find(|mention| throws(facts, mention, 0));
    let class = catch.class.as_str();
    let is_likely = match ANY.contains(&class) {
        true => thrower.is_some(),
        false => {
            AVOIDABLE.contains(&class)
                || !facts.overloads(&format!("{class}:.ctor")).is_empty()
                || thrower.is_some_and(|mention| mention.throws && !is_misuse(&mention.name))
        }
    };
    let place = facts.place(body, thrower.map_or(catch.code.start, |mention| mention.il_offset));
    is_likely.then(|| Site { place, ..Site::new(FindingKind::CaughtException, class) })
}

/// Whether the handler calls a throw helper before it can branch or leave.
pub fn rethrows(facts: &Facts, body: MethodId, catch: &Catch) -> bool {
    let mut calls = facts.method(body).mentions.iter().filter(|mention| mention.kind.calls());
    calls.any(|call| catch.entry.contains(&call.il_offset) && facts.all_named(&call.name, |callee| callee.only_throws))
}

fn is_misuse(exception: &str) -> bool {
    MISUSE.iter().any(|part| exception.contains(part))
}

/// Whether `mention`, which is `depth` calls away from the `try`, makes an exception to throw, or calls what does.
fn throws(facts: &Facts, mention: &Mention, depth: u32) -> bool {
    if !mention.kind.calls() {
        return false;
    }
    let name = source_name(&mention.name);
    if mention.throws && name.ends_with("Exception:.ctor") {
        return depth == 0 || !is_misuse(&name);
    }
    let callees = facts.overloads(&name);
    if callees.is_empty() {
        return depth == 0 && name.starts_with("System.") && THROWING_TWINS.iter().any(|end| name.ends_with(end));
    }
    depth < CALL_DEPTH
        && callees.iter().map(|&callee| facts.method(callee)).any(|callee| {
            depth == 0 && callee.only_throws || callee.mentions.iter().any(|inner| throws(facts, inner, depth + 1))
        })
}
