//! Guarded devirtualisation: a direct call, or an inline, for each class or method that a call is likely to meet.

use jit_ee::{CallKind, ClassHandle, MethodFlags, MethodHandle};

use super::devirtualize::{Certainty, Override};
use super::{CallSite, TailCall};
use crate::error::Result;
use crate::import::Importer;
use crate::import::guards::{self, Fork};
use crate::import::profile::{Guess, Sampled};
use crate::import::stack::{Item, Known};
use crate::ir::{Cond, Flags, Type, Value};
use crate::session::Counter;

/// The least share of the samples for a first guess, and for each further one.
const LEAST_SHARES: [f32; 3] = [0.3, 0.2, 0.15];
/// The same at an interface call, whose stub looks in a hash table once it has met several classes.
const LEAST_SHARES_AT_STUB: [f32; 4] = [0.15, 0.1, 0.1, 0.1];

pub enum Likely {
    Class(ClassHandle, Override),
    Method(MethodHandle, MethodFlags),
}

impl<'a> Importer<'_, 'a, '_> {
    /// Samples the object of a call that is not direct, or guards the call. Returns whether that has imported it.
    #[inline(never)]
    pub(super) fn call_by_profile(&mut self, site: &CallSite<'a>) -> Result<bool> {
        let sampled = match site.info.kind {
            _ if site.info.method_flags.contains(MethodFlags::DELEGATE_INVOKE) => Sampled::DelegateMethod,
            CallKind::VIRTUAL_STUB => Sampled::ClassAtInterfaceCall,
            CallKind::VIRTUAL_VTABLE => Sampled::Class,
            _ => return Ok(false),
        };
        let position = self.top(site.argument_count())?;
        let Some(&Item::Value(object, _)) = self.stack.get(position) else { return Ok(false) };
        self.sample(object, sampled);
        let enable = self.session.options.enable;
        let is_open = self.profiles.are_read() && enable.guards && enable.devirtualization;
        if !is_open || site.tail == TailCall::Explicit || self.type_of(object) != Type::Ref {
            return Ok(false);
        }
        let shares = match sampled {
            _ if self.tapered_weight() < guards::WEIGHT_FOR_SEVERAL => &LEAST_SHARES[..1],
            Sampled::ClassAtInterfaceCall => &LEAST_SHARES_AT_STUB[..],
            _ => &LEAST_SHARES[..],
        };
        let is_seldom = self.frame.weight < guards::LEAST_WEIGHT;
        if is_seldom && self.inliner.allocated.is_empty() {
            return Ok(false);
        }
        let mut fork = None;
        for (guess, &least) in self.guesses(sampled).into_iter().zip(shares) {
            // However seldom it ran, a call on a new object would keep that out of the frame.
            let is_new = self.inliner.allocated.contains(&ClassHandle(guess.handle));
            if guess.share >= least
                && (is_new || !is_seldom)
                && let Some(likely) = self.likely_target(site, sampled, guess)
                && self.session.decisions.allow(|| match likely {
                    Likely::Class(class, _) => format!("guard of a call for {class:?}"),
                    Likely::Method(method, _) => format!("guard of a call for {method:?}"),
                })
            {
                let fork = fork.get_or_insert_with(|| {
                    self.spill_lowest(position, None);
                    self.fork()
                });
                self.call_under_guard(fork, site.clone(), object, likely, guess.share)?;
            }
        }
        let Some(fork) = fork else { return Ok(false) };
        self.inline_or_call(site)?;
        self.join_fork(fork).map(|()| true)
    }

    fn likely_target(&mut self, site: &CallSite, sampled: Sampled, guess: Guess) -> Option<Likely> {
        if sampled == Sampled::DelegateMethod {
            let method = MethodHandle(guess.handle);
            let flags = self.flags_of_delegate_target(site, method)?;
            return self.may_be_inlined(method, flags).then_some(Likely::Method(method, flags));
        }
        let class = ClassHandle(guess.handle);
        let found = self.find_override(site, class, Certainty::Exact)?;
        // A direct call gains over a dispatch stub, but hardly over a vtable.
        let gains = sampled == Sampled::ClassAtInterfaceCall || self.may_be_inlined(found.method, found.flags);
        gains.then_some(Likely::Class(class, found))
    }

    fn may_be_inlined(&self, method: MethodHandle, flags: MethodFlags) -> bool {
        !flags.intersects(MethodFlags::DONT_INLINE | MethodFlags::SYNCHRONIZED) && !self.frame.is_within(method)
    }

    pub(super) fn call_under_guard(
        &mut self,
        fork: &mut Fork,
        mut site: CallSite<'a>,
        object: Value,
        likely: Likely,
        share: f32,
    ) -> Result<()> {
        self.session.count(Counter::GuardedCalls, 1);
        let position = self.top(site.argument_count())?;
        let guard = match likely {
            Likely::Class(class, _) => self.class_guard(object, class),
            Likely::Method(method, _) => self.method_guard(object, method)?,
        };
        site.is_guarded = true;
        self.guarded(fork, guard, share, |this| {
            match likely {
                Likely::Class(class, found) => {
                    this.stack[position] = Item::Value(object, Known::Class { class, exact: true });
                    this.call_override(&mut site, found)?;
                }
                Likely::Method(method, flags) => this.call_delegate_target(&mut site, method, flags)?,
            }
            site.info.null_instance_check = false.into();
            if this.may_be_intrinsic(&site) && this.try_intrinsic(&site)? { Ok(()) } else { this.inline_or_call(&site) }
        })
    }

    /// Whether the delegate calls that method, on its object. It throws if the delegate is null.
    fn method_guard(&mut self, delegate: Value, method: MethodHandle) -> Result<Value> {
        let place = self.dereference(delegate, self.runtime.get_ee_info().delegate_target_offset as i32);
        let actual = self.emit().load(place.with(Flags::FIELD), Type::I64);
        let expected = self.constant_lookup(self.runtime.get_function_fixed_entry_point(method, false))?;
        Ok(self.emit().compare(Cond::Eq, actual, expected))
    }
}
