//! Guarded devirtualisation without a profile, for an object that an inlinee has made and returned as an interface.
//!
//! A collection's `GetEnumerator` is the usual case: it returns a new enumerator, or a shared one if the collection is
//! empty. Calls on the result test for the new object's class, which lets escape analysis keep that in the frame.

use jit_ee::{CallKind, ClassFlags};

use super::devirtualize::Certainty;
use super::guarded::Likely;
use super::{CallSite, TailCall};
use crate::error::Result;
use crate::import::Importer;
use crate::import::stack::{Item, Known};
use crate::ir::{Index, Op, Value};

/// The share of the calls that are guessed to meet the new object.
const SHARE: f32 = 0.97;
/// An edge that passes the new object to the result is looked for in so many of the latest blocks.
const MOST_BLOCKS_BACK: usize = 12;

impl<'a> Importer<'_, 'a, '_> {
    /// Looks at the result of an inlinee, whose instructions start at `first_value` and which is declared as `declared`.
    #[inline]
    pub(super) fn note_new_result(&mut self, first_value: usize, declared: Known) {
        if let Some(object) = self.inliner.last_object.filter(|object| object.index() >= first_value) {
            self.note_if_returned(object, declared);
        }
    }

    #[inline(never)]
    fn note_if_returned(&mut self, object: Value, declared: Known) {
        let function = &self.function;
        let (Some(&Item::Value(result, known)), Known::Class { class: interface, .. }, Some(class)) =
            (self.stack.last(), declared, self.constant_class(function.args(object)[0]))
        else {
            return;
        };
        let is_passed = || {
            let mut edges = function.blocks.iter().rev().take(MOST_BLOCKS_BACK).flat_map(|block| &block.edges);
            function[result].op == Op::BlockParam && edges.any(|edge| edge.args.contains(&object))
        };
        let is_returned = result == object || !matches!(known, Known::Class { exact: true, .. }) && is_passed();
        if function.is_profiled
            || !is_returned
            || !self.runtime.get_class_attribs(interface).contains(ClassFlags::INTERFACE)
        {
            return;
        }
        self.inliner.allocated.push(class);
        if result != object {
            self.stack.pop();
            self.push(Item::Value(result, Known::Likely(class)));
        }
    }

    /// Guards an interface call on an object that is likely to be new. Returns whether that has imported the call.
    #[inline]
    pub(super) fn call_by_guess(&mut self, site: &CallSite<'a>) -> Result<bool> {
        let position = self.top(site.argument_count())?;
        let Some(&Item::Value(object, Known::Likely(class))) = self.stack.get(position) else { return Ok(false) };
        let enable = self.session.options.enable;
        let is_open = enable.guards && enable.devirtualization && site.tail != TailCall::Explicit;
        let found = (is_open && site.info.kind == CallKind::VIRTUAL_STUB)
            .then(|| self.find_override(site, class, Certainty::Exact))
            .flatten()
            .filter(|_| self.session.decisions.allow(|| format!("guard of a call for {class:?}")));
        let Some(found) = found else { return Ok(false) };
        self.spill_lowest(position, None);
        let is_profiled = self.function.is_profiled;
        let mut fork = self.fork();
        self.function.is_profiled = is_profiled;
        self.call_under_guard(&mut fork, site.clone(), object, Likely::Class(class, found), SHARE)?;
        self.inline_or_call(site)?;
        self.join_fork(fork).map(|()| true)
    }
}
