//! Inlining: the callee's IL is imported in place, and undone if it turns out to be impossible.

use std::rc::Rc;

use jit_ee::{
    CallKind, ClassFlags, ClassHandle, CompileFlags, CorInfoType, FieldHandle, InitClassResult, MethodFlags,
    MethodHandle, MethodInfo, MethodOptions,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::decision::{InlineDecision, Refusal};
use super::policy::{self, Benefits, CalleeFacts, Heat, Hint, SiteFacts};
use super::{CallOpcode, CallSite, TailCall};
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::frame::{Frame, Site, argument_count};
use crate::import::opcodes::Prefix;
use crate::import::regions::{Clauses, Regions};
use crate::import::scan::Scan;
use crate::import::stack::{Item, Known};
use crate::import::variables::Variable;
use crate::ir::{Base, Block, Exit, Index, LocalFlags, Op, Place, Position, Value};
use crate::session::Session;

const MOST_EXPECTED_CALLEES: usize = 200;
/// The size of `call`, `callvirt` and `newobj`.
const CALL_BYTES: u32 = 5;

type Verdict<T> = std::result::Result<T, Refusal>;

pub struct Inliner {
    /// Those about an inlinee's own calls follow the one that inlined it.
    decisions: Vec<InlineDecision>,
    /// The bytes of IL that may still be inlined. Attempts that fail count too, which keeps the import linear.
    budget: isize,
    /// Those of the method and its inlinees so far.
    il_bytes: usize,
    scans: FxHashMap<MethodHandle, Verdict<Rc<Scan>>>,
    /// The classes of the objects made so far; without a profile, only of those that an inlinee returned as an interface.
    /// Inlining their methods may let them stay in the frame.
    pub allocated: Vec<ClassHandle>,
    /// The latest allocation.
    pub last_object: Option<Value>,
}

impl Inliner {
    pub fn new(root_il_bytes: usize, session: &Session) -> Self {
        let expected = if session.optimize { root_il_bytes / 4 } else { 0 };
        let scans = FxHashMap::with_capacity_and_hasher(expected.min(MOST_EXPECTED_CALLEES), FxBuildHasher);
        Self {
            decisions: Vec::with_capacity(expected),
            budget: policy::budget(root_il_bytes),
            il_bytes: root_il_bytes,
            scans,
            allocated: Vec::new(),
            last_object: None,
        }
    }

    pub fn into_decisions(self) -> Vec<InlineDecision> {
        self.decisions
    }
}

pub enum Outcome {
    Inlined,
    Call,
    /// The callee only throws, and is better left out of line.
    NeverReturns,
}

/// A callee that is worth inlining.
struct Candidate {
    scan: Rc<Scan>,
    /// See [`Site::growth_share`].
    growth_share: f32,
}

/// Enough to undo an inline.
struct Checkpoint {
    block: Block,
    weight: f32,
    block_insts: usize,
    insts: usize,
    blocks: usize,
    locals: usize,
    calls: usize,
    regions: usize,
    decisions: usize,
    inlinees: usize,
    depth: usize,
    /// The caller's stack, while the inlinee has one of its own.
    stack: Vec<Item>,
}

impl<'a> Importer<'_, 'a, '_> {
    #[inline]
    pub(super) fn try_inline(&mut self, site: &CallSite<'a>, context: Option<Value>) -> Result<Outcome> {
        if !self.session.optimize {
            return Ok(Outcome::Call);
        }
        let refusal = match self.screen(site) {
            Ok(scan) => match self.attempt(site, scan, context)? {
                Ok(()) => return Ok(Outcome::Inlined),
                Err(refusal) => refusal,
            },
            Err(refusal) => refusal,
        };
        let decision = InlineDecision { caller: self.frame.method, callee: site.info.method, refusal: Some(refusal) };
        self.inliner.decisions.push(decision);
        Ok(if refusal == Refusal::NeverReturns { Outcome::NeverReturns } else { Outcome::Call })
    }

    /// The tests that need no question to the runtime. Returns the callee's scan, if an earlier call made one.
    #[inline]
    fn screen(&self, site: &CallSite) -> Verdict<Option<Rc<Scan>>> {
        let info = &site.info;
        let flags = info.method_flags;
        let is_enabled = self.session.options.enable.inlining && !self.root.flags.contains(CompileFlags::NO_INLINING);
        Err(match () {
            _ if !is_enabled => Refusal::InliningDisabled,
            _ if info.kind != CallKind::DIRECT || flags.contains(MethodFlags::DELEGATE_INVOKE) => Refusal::NotDirect,
            _ if flags.contains(MethodFlags::DONT_INLINE) => Refusal::MarkedNoInlining,
            _ if flags.contains(MethodFlags::SYNCHRONIZED) => Refusal::Synchronized,
            _ if flags.contains(MethodFlags::PINVOKE) => Refusal::NoIl,
            _ if site.tail == TailCall::Explicit => Refusal::ExplicitTailCall,
            _ if self.frame.scan.blocks[self.frame.current].throws && self.takes_only_scalars(site) => {
                Refusal::Unprofitable
            }
            _ if self.frame.is_within(info.method) && !self.is_shallow_recursion() => Refusal::Recursive,
            _ => return self.inliner.scans.get(&info.method).cloned().transpose(),
        })
    }

    /// Such a call on the way to a throw, as for an exception's message, keeps nothing else in memory.
    fn takes_only_scalars(&self, site: &CallSite) -> bool {
        let is_scalar = |item: &Item| match *item {
            Item::Value(value, _) => !matches!(self.function[value].op, Op::LocalAddress { .. }),
            _ => false,
        };
        self.stack[self.stack.len() - site.argument_count()..].iter().all(is_scalar)
    }

    /// A method is inlined into itself once, which halves its calls. A call in tail position becomes a loop instead.
    fn is_shallow_recursion(&self) -> bool {
        self.frame.is_root()
            && self.root.generic_context.is_none()
            && self.frame.il.len() <= Heat::Unknown.largest_candidate()
            && self.frame.regions.is_none()
            && !self.frame.scan.has_loops
            && self.session.options.enable.inline_recursion
            && !self.is_in_tail_position()
    }

    /// Handlers make the whole method costlier to compile and to stop, so they come along only where they run often, or on request.
    fn admits_handlers(&self, hint: Hint) -> bool {
        self.session.options.enable.inline_handlers
            && (hint == Hint::Aggressive || self.frame.in_loop || self.heat() >= Heat::Hot)
            && self.frame.weight > 0.0
            && !self.in_funclet(self.region())
    }

    /// Looking at the callee loads types, which may fail; the call will then fail in its own time.
    #[inline(never)]
    fn attempt(&mut self, site: &CallSite<'a>, scan: Option<Rc<Scan>>, context: Option<Value>) -> Result<Verdict<()>> {
        let runtime = self.runtime;
        let mut checkpoint = None;
        // It stays so if the runtime throws.
        let mut result = Ok(Err(Refusal::FailsToLoad));
        let mut work = || result = self.inline(site, scan.as_ref(), context, &mut checkpoint);
        runtime.run_with_error_trap(&mut work);
        let (refusal, checkpoint) = match (result, checkpoint) {
            (Ok(Err(refusal)), Some(checkpoint)) => (refusal, checkpoint),
            (Err(Error::Declined(reason) | Error::BadCode(reason)), Some(checkpoint)) => {
                (Refusal::Unimportable(reason), checkpoint)
            }
            (result, _) => return result,
        };
        self.roll_back(checkpoint);
        Ok(Err(refusal))
    }

    fn candidate(
        &mut self,
        site: &CallSite,
        known: Option<&Rc<Scan>>,
        callee: &mut MethodInfo<'a>,
    ) -> Verdict<Candidate> {
        let method = site.info.method;
        let is_forced =
            site.info.method_flags.contains(MethodFlags::FORCE_INLINE) || self.session.options.stress.inline_all;
        let hint = if is_forced { Hint::Aggressive } else { Hint::None };
        self.runtime.get_method_info_in_place(method, site.info.context, callee).then_some(()).ok_or(Refusal::NoIl)?;
        let is_enumerated = site.is_on_new_object && self.frame.in_loop;
        let heat = if is_enumerated { self.heat().max(Heat::Hot) } else { self.heat() };
        if callee.il().len() > heat.largest_candidate()
            && policy::is_worth_scanning(callee.il().len(), hint)
            && !is_forced
        {
            return Err(Refusal::TooMuchIl);
        }
        if callee.eh_count > 0 && !self.admits_handlers(hint) {
            return Err(Refusal::HasHandlers);
        }
        let scan = match known {
            Some(scan) => scan.clone(),
            None => self.scan(callee, hint)?,
        };
        let growth_share = match scan.returns {
            _ if scan.arguments != site.argument_count() => return Err(Refusal::ArgumentMismatch),
            true => self.consult_policy(site, &scan, callee.il().len(), hint)?,
            // An intrinsic's IL may be a placeholder that throws.
            false if site.info.method_flags.contains(MethodFlags::INTRINSIC) => return Err(Refusal::NoIl),
            false => 0.0,
        };
        match () {
            _ if method != self.frame.method && self.runtime.can_inline(self.frame.method, method).0 < 0 => {
                Err(Refusal::RuntimeRefuses)
            }
            _ if !scan.returns => Err(Refusal::NeverReturns),
            _ if !self.session.decisions.allow(|| format!("inline of {method:?}")) => Err(Refusal::PastDecisionLimit),
            _ => Ok(Candidate { scan, growth_share }),
        }
    }

    /// Whether an object may be one that the method has made.
    pub(super) fn is_new_object(&self, known: Known) -> bool {
        let (Known::Class { class, exact: true } | Known::Delegate { class, .. }) = known else { return false };
        self.inliner.allocated.contains(&class)
    }

    /// The current block's weight, as far as it justifies more code.
    pub(in crate::import) fn tapered_weight(&self) -> f32 {
        policy::taper(self.frame.weight, self.function.insts.len())
    }

    fn heat(&self) -> Heat {
        match self.frame.weight {
            0.0 => Heat::Rare,
            weight if self.function.is_profiled => {
                Heat::of(self.tapered_weight()).max(Heat::of(weight).min(Heat::Cool))
            }
            // An inlinee takes no profile.
            _ if self.session.is_passing && !self.root.flags.contains(CompileFlags::TIER0) => Heat::Cool,
            _ => Heat::Unknown,
        }
    }

    /// If the callee is worth inlining, gives its [`Site::growth_share`].
    fn consult_policy(&mut self, call: &CallSite, scan: &Scan, il_bytes: usize, hint: Hint) -> Verdict<f32> {
        let callee = CalleeFacts {
            hint,
            il_bytes,
            code_size: scan.code_size,
            calls: scan.calls,
            has_branches: scan.blocks.len() > 1,
            has_loops: scan.has_loops,
        };
        let site = SiteFacts {
            depth: self.frame.depth,
            budget: self.inliner.budget,
            room: if self.function.is_profiled { 1.0 } else { policy::room(self.inliner.il_bytes, self.frame.weight) },
            growth_share: self.frame.site.growth_share,
            heat: match self.heat() {
                // The recursion is the method's loop.
                Heat::Warm | Heat::Hot if call.info.method == self.root.method => Heat::Burning,
                heat if call.is_guarded => heat.max(Heat::Cool),
                heat => heat,
            },
        };
        policy::check_limits(&site, &callee)?;
        // A caller at tier 0 may never be called again, and so would keep the loop from ever getting a profile.
        if scan.has_loops && hint == Hint::None && self.root.flags.contains(CompileFlags::TIER0) {
            return Err(Refusal::AwaitsProfile);
        }
        match self.session.shuffled() {
            Some(random) => (random % 2 == 0).then_some(site.growth_share).ok_or(Refusal::Stress),
            None => policy::decide(&site, &callee, || self.benefits(call, scan)),
        }
    }

    fn benefits(&self, site: &CallSite, callee: &Scan) -> Benefits {
        let sig = &site.info.sig;
        let is_generic = !sig.class_instantiation().is_empty() || !sig.method_instantiation().is_empty();
        let mut benefits = Benefits {
            in_loop: self.frame.in_loop || site.info.method == self.root.method,
            is_guarded: site.is_guarded,
            takes_new_object: site.is_on_new_object,
            in_tail_position: self.is_in_tail_position(),
            is_test_of_this: sig.has_this() && sig.arg_count == 0 && sig.ret_type() == CorInfoType::BOOL,
            returns_struct: sig.ret_type() == CorInfoType::VALUECLASS,
            is_on_vectors: site.info.class_flags.contains(ClassFlags::INTRINSIC_TYPE | ClassFlags::VALUE_CLASS)
                && sig.ret_type() == CorInfoType::VALUECLASS,
            decides_type_test: is_generic && (callee.type_tokens > 0 || callee.has_boxes && !callee.has_loops),
            ..Benefits::default()
        };
        for (item, usage) in self.stack[self.stack.len() - callee.arguments..].iter().zip(&callee.variables) {
            match *item {
                Item::Struct { .. } => benefits.struct_arguments += 1,
                Item::Boxed(_) | Item::Token { .. } | Item::Value(_, Known::Type { .. }) => benefits.knows_class = true,
                Item::Value(_, known) if self.is_new_object(known) => benefits.takes_new_object = true,
                Item::Value(value, _) => match self.function[value].op {
                    Op::LocalAddress { .. } => benefits.takes_local_address = true,
                    Op::Int(_) | Op::Float(_) => {
                        benefits.decides_test |= usage.tested;
                        benefits.constant_arguments += 1;
                    }
                    _ => benefits.is_on_vectors |= self.type_of(value).is_vector(),
                },
            }
        }
        benefits.scalar_arguments = callee.arguments as u32 - benefits.struct_arguments;
        benefits
    }

    /// A refusal holds for every call of it.
    fn scan(&mut self, callee: &MethodInfo, hint: Hint) -> Verdict<Rc<Scan>> {
        let scan = match () {
            _ if callee.args.is_vararg() => Err(Refusal::Varargs),
            _ if !policy::is_worth_scanning(callee.il().len(), hint) => Err(Refusal::TooMuchIl),
            _ => self.scan_il(callee),
        };
        self.inliner.scans.insert(callee.method, scan.clone());
        scan
    }

    #[inline]
    fn scan_il(&self, callee: &MethodInfo) -> Verdict<Rc<Scan>> {
        let scan = |boundaries: &[u32], entries: &[u32]| {
            Scan::new(callee.il(), argument_count(callee), callee.locals.arg_count.into(), boundaries, entries)
        };
        let scan = match (callee.eh_count > 0).then(|| Clauses::read(self.runtime, callee)) {
            None => scan(&[], &[]),
            // The runtime would look for a catch's class in the wrong module, and no value reaches the code after a catch.
            Some(Ok(clauses)) if clauses.catches() => return Err(Refusal::Catches),
            Some(clauses) => clauses.and_then(|clauses| scan(&clauses.boundaries(), &clauses.entries())),
        };
        match scan {
            Ok(scan) if scan.needs_own_frame => Err(Refusal::NeedsOwnFrame),
            scan => scan.map_err(|_| Refusal::InvalidIl),
        }
    }

    /// Sets `checkpoint` as soon as there is something to undo.
    fn inline(
        &mut self,
        site: &CallSite<'a>,
        known: Option<&Rc<Scan>>,
        context: Option<Value>,
        checkpoint: &mut Option<Checkpoint>,
    ) -> Result<Verdict<()>> {
        let mut callee = MethodInfo::default();
        let candidate = match self.candidate(site, known, &mut callee) {
            Ok(candidate) => candidate,
            Err(refusal) => return Ok(Err(refusal)),
        };
        self.inliner.budget -= callee.il().len() as isize;
        self.inliner.il_bytes += callee.il().len();
        let first = self.top(candidate.scan.arguments)?;
        self.spill_lowest(first, None);
        self.check_this(site)?;
        let stack = &mut checkpoint.insert(self.checkpoint(callee.max_stack as usize + 2)).stack;
        self.import_inlinee(site, &callee, candidate, &stack[first..], context)?;
        stack.truncate(first);
        if let Some(&result) = self.stack.first() {
            stack.push(result);
        }
        std::mem::swap(&mut self.stack, stack);
        Ok(Ok(()))
    }

    /// Leaves the result alone on the stack.
    #[inline(always)]
    fn import_inlinee(
        &mut self,
        site: &CallSite,
        callee: &MethodInfo<'a>,
        Candidate { scan, growth_share }: Candidate,
        arguments: &[Item],
        context: Option<Value>,
    ) -> Result<()> {
        let initialization = self.runtime.init_class(FieldHandle::NULL, callee.method, site.info.context);
        if initialization.contains(InitClassResult::DONT_INLINE) {
            return Err(Error::Declined("a class initialisation that cannot be inlined"));
        }
        let (result, result_known) = self.result_of(&site.info.sig)?;
        // RyuJIT never asks about a tail call from under a guard, so its recordings could not answer.
        let is_tail = self.is_in_tail_position()
            && site.opcode != CallOpcode::New
            && result == self.frame.result
            && !site.is_guarded;
        let place = Site {
            region: self.region(),
            weight: self.frame.weight,
            in_loop: self.frame.in_loop,
            is_tail,
            growth_share,
        };
        self.inliner.decisions.push(InlineDecision { caller: self.frame.method, callee: callee.method, refusal: None });
        let start = if self.session.options.rich_debug_info { self.add_to_inline_tree(callee) } else { None };
        let caller = std::mem::replace(&mut self.frame, Frame::new(callee, scan, site.info.context, place));
        self.frame.start = start;
        self.frame.result = result;
        self.frame.depth = caller.depth + 1;
        self.frame.caller = Some(caller);
        if callee.eh_count > 0 {
            self.frame.regions = Regions::new(Clauses::read(self.runtime, callee)?, &self.frame.scan)?;
        }
        let first_local = self.function.locals.len();
        let first_value = self.function.insts.len();

        self.begin_profile(callee);
        self.bind_arguments(callee, arguments, context)?;
        let has_pins = callee.locals.arg_count > 0 && {
            self.declare_locals(callee)?;
            self.frame.variables.iter().any(Variable::is_pinned)
        };
        self.frame.site.is_tail &= !has_pins;
        if initialization.contains(InitClassResult::USE_HELPER) {
            self.initialize_class(self.context_class(site.info.context));
        }
        self.import_body()?;
        let returns = self.join_returns(place.region, place.weight)?;
        if returns {
            self.adopt_result(first_local, result_known);
            self.note_new_result(first_value, result_known);
            if has_pins {
                self.unpin();
            }
        } else {
            self.stack.clear();
        }
        self.leave_frame();
        self.frame.ended |= !returns;
        Ok(())
    }

    /// Returns the position of the start of the callee's IL.
    #[cold]
    fn add_to_inline_tree(&mut self, callee: &MethodInfo) -> Option<Position> {
        let call = self.frame.start?.at(self.frame.next - CALL_BYTES);
        self.function.locate_new_values(call);
        Some(self.function.source.add_inlinee(callee.method, call, callee.il().len() as u32))
    }

    #[inline]
    fn leave_frame(&mut self) {
        self.frame = self.frame.caller.take().expect("an inlinee has a caller");
    }

    fn unpin(&mut self) {
        let pins: Vec<_> = self.frame.variables.iter().filter_map(Variable::pinned_local).collect();
        for local in pins {
            self.clear(Place::local(local), self.function.locals[local].ty.into());
        }
    }

    fn bind_arguments(&mut self, callee: &MethodInfo, arguments: &[Item], mut context: Option<Value>) -> Result<()> {
        if callee.args.has_this() && !callee.args.has_explicit_this() {
            let this = self.this_variable(self.runtime.get_method_class(callee.method), LocalFlags::TEMPORARY);
            self.bind_argument(this.ty(), &arguments[0], |_, _| this.known())?;
            if let Item::Value(this, _) = arguments[0]
                && callee.options.contains(MethodOptions::CONTEXT_FROM_THIS)
            {
                context = context.or(Some(this));
            }
        }
        if let Some(context) = context {
            self.frame.generic_context = Some(self.bind_hidden(context)?);
        }
        self.for_each_declared(&callee.args, |this, declared| {
            let item = &arguments[this.frame.variables.len()];
            this.check_argument(item, declared.ty)?;
            this.bind_argument(declared.ty, item, |this, usage| this.declared_known(&callee.args, &declared, usage))
        })
    }

    /// A struct in one of the inlinee's own locals is now the caller's to keep.
    fn adopt_result(&mut self, first_local: usize, known: Known) {
        match self.stack.last_mut() {
            Some(Item::Struct { place: Place { base: Base::Local(local), .. }, owned, .. })
                if local.index() >= first_local =>
            {
                *owned = true;
                self.address_taken.remove(*local);
            }
            Some(Item::Value(_, described @ Known::Nothing)) => *described = known,
            _ => {}
        }
    }

    /// Sets the stack aside for an empty one.
    #[inline(always)]
    fn checkpoint(&mut self, max_stack: usize) -> Checkpoint {
        let function = &self.function;
        Checkpoint {
            stack: std::mem::replace(&mut self.stack, Vec::with_capacity(max_stack)),
            block: self.block,
            weight: function.blocks[self.block].weight,
            block_insts: function.blocks[self.block].insts.len(),
            insts: function.insts.len(),
            blocks: function.blocks.len(),
            locals: function.locals.len(),
            calls: function.calls.len(),
            regions: function.regions.len(),
            decisions: self.inliner.decisions.len(),
            inlinees: function.source.inlinees.len(),
            depth: self.frame.depth,
        }
    }

    #[cold]
    fn roll_back(&mut self, checkpoint: Checkpoint) {
        while self.frame.depth > checkpoint.depth {
            self.leave_frame();
        }
        let function = &mut self.function;
        function.insts.truncate(checkpoint.insts);
        function.source.truncate(checkpoint.insts, checkpoint.inlinees);
        function.blocks.truncate(checkpoint.blocks);
        function.order.truncate(checkpoint.blocks);
        function.locals.truncate(checkpoint.locals);
        function.calls.truncate(checkpoint.calls);
        function.regions.truncate(checkpoint.regions);
        self.root.frame_record.take_if(|frame| frame.record.index() >= checkpoint.locals);
        let block = &mut function.blocks[checkpoint.block];
        block.insts.truncate(checkpoint.block_insts);
        block.set_exit(Exit::Unreachable, &[], &[]);
        block.weight = checkpoint.weight;
        self.address_taken.truncate(checkpoint.locals);
        self.inliner.decisions.truncate(checkpoint.decisions);
        self.profiles.probes.truncate(checkpoint.insts);
        self.block = checkpoint.block;
        self.stack = checkpoint.stack;
        self.prefix = Prefix::default();
        self.literal_span = None;
        self.settled_objects.retain(|(object, _)| object.index() < checkpoint.insts);
        self.inliner.last_object = None;
    }
}
