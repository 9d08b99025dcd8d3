//! Inlining: the callee's IL is imported in place, and undone if it turns out to be impossible.

use std::rc::Rc;

use jit_ee::{
    CallKind, CompileFlags, FieldHandle, InitClassResult, MethodFlags, MethodHandle, MethodInfo, MethodOptions,
};
use rustc_hash::FxHashMap;

use super::{CallOpcode, CallSite, policy};
use crate::error::{Error, Result};
use crate::import::Importer;
use crate::import::frame::{Frame, Site, argument_count};
use crate::import::opcodes::Prefix;
use crate::import::scan::Scan;
use crate::import::stack::{Item, Known};
use crate::import::variables::Variable;
use crate::ir::{Base, Block, Exit, Index, LocalFlags, Place, Value};

pub struct Inliner {
    /// Each inlinee, after its caller.
    pub inlined: Vec<(MethodHandle, MethodHandle)>,
    /// The bytes of IL that may still be inlined. Attempts that fail count too, which keeps the import linear.
    pub(super) budget: isize,
    scans: FxHashMap<MethodHandle, Option<Rc<Scan>>>,
}

impl Inliner {
    pub fn new(root_il_bytes: usize) -> Self {
        Self { inlined: Vec::new(), budget: policy::budget(root_il_bytes), scans: FxHashMap::default() }
    }
}

pub enum Outcome {
    Inlined,
    Call,
    /// The callee only throws, and is better left out of line.
    NeverReturns,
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
    inlined: usize,
    depth: usize,
}

impl<'a> Importer<'_, 'a, '_> {
    pub(super) fn try_inline(&mut self, site: &CallSite<'a>, context: Option<Value>) -> Result<Outcome> {
        let info = &site.info;
        let forbidden =
            MethodFlags::DONT_INLINE | MethodFlags::SYNCHRONIZED | MethodFlags::PINVOKE | MethodFlags::DELEGATE_INVOKE;
        let enabled = self.session.optimize && self.session.options.enable.inlining;
        if !enabled
            || info.kind != CallKind::DIRECT
            || info.method_flags.intersects(forbidden)
            || site.must_tail
            || self.root.flags.contains(CompileFlags::NO_INLINING)
            || self.callers.iter().chain([&self.frame]).any(|frame| frame.method == info.method)
        {
            return Ok(Outcome::Call);
        }
        // Looking at the callee loads types, which may fail; the call will then fail in its own time.
        let runtime = self.runtime;
        let Some(Some((callee, scan))) = runtime.run_with_error_trap(|| self.candidate(site)) else {
            return Ok(Outcome::Call);
        };
        if !scan.returns {
            return Ok(Outcome::NeverReturns);
        }
        self.inline(site, &callee, scan, context)
    }

    /// The callee, if it never returns or is worth inlining.
    fn candidate(&mut self, site: &CallSite) -> Option<(MethodInfo<'a>, Rc<Scan>)> {
        let method = site.info.method;
        if matches!(self.inliner.scans.get(&method), Some(None)) {
            return None;
        }
        let callee = self.runtime.get_method_info(method, site.info.context)?;
        let forced =
            site.info.method_flags.contains(MethodFlags::FORCE_INLINE) || self.session.options.stress.inline_all;
        let scan = self.inliner.scans.entry(method).or_insert_with(|| {
            let fits = callee.eh_count == 0
                && !callee.args.is_vararg()
                && policy::is_worth_scanning(callee.il().len(), forced);
            let scan =
                || Scan::new(callee.il(), argument_count(&callee), callee.locals.arg_count.into(), &[], &[]).ok();
            fits.then(scan).flatten().filter(|scan| !scan.needs_own_frame).map(Rc::new)
        });
        let scan = scan.clone().filter(|scan| scan.arguments == site.argument_count())?;
        // An intrinsic's IL may be a placeholder that throws.
        let wanted = if scan.returns {
            self.is_worth_inlining(site, &scan, callee.il().len(), forced)
        } else {
            !site.info.method_flags.contains(MethodFlags::INTRINSIC)
        };
        (wanted && self.runtime.can_inline(self.frame.method, method).0 >= 0).then_some((callee, scan))
    }

    fn inline(
        &mut self,
        site: &CallSite<'a>,
        callee: &MethodInfo<'a>,
        scan: Rc<Scan>,
        context: Option<Value>,
    ) -> Result<Outcome> {
        self.inliner.budget -= callee.il().len() as isize;
        let first = self.top(scan.arguments)?;
        self.protect_lowest(first, None);
        self.check_this(site)?;
        let (stack, checkpoint) = (std::mem::take(&mut self.stack), self.checkpoint());
        let runtime = self.runtime;
        let attempt = runtime.run_with_error_trap(|| self.import_inlinee(site, callee, scan, &stack[first..], context));
        let result = std::mem::replace(&mut self.stack, stack);
        match attempt {
            Some(Ok(())) => {
                self.stack.truncate(first);
                self.stack.extend(result);
                Ok(Outcome::Inlined)
            }
            Some(Err(bug @ Error::Internal(_))) => Err(bug),
            _ => {
                self.roll_back(&checkpoint);
                Ok(Outcome::Call)
            }
        }
    }

    /// Leaves the result alone on the stack.
    fn import_inlinee(
        &mut self,
        site: &CallSite,
        callee: &MethodInfo<'a>,
        scan: Rc<Scan>,
        arguments: &[Item],
        context: Option<Value>,
    ) -> Result<()> {
        let initialization = self.runtime.init_class(FieldHandle::NULL, callee.method, site.info.context);
        if initialization.contains(InitClassResult::DONT_INLINE) {
            return Err(Error::Declined("a class initialisation that cannot be inlined"));
        }
        let (result, result_known) = self.result_of(&site.info.sig)?;
        let is_tail = site.opcode != CallOpcode::New && result == self.frame.result && self.is_in_tail_position();
        let place = Site { region: self.region(), weight: self.frame.weight, in_loop: self.frame.in_loop, is_tail };
        let frame = Frame { result, ..Frame::new(callee, scan, site.info.context, place) };
        self.inliner.inlined.push((self.frame.method, callee.method));
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        let first_local = self.function.locals.len();

        self.bind_arguments(callee, arguments, context)?;
        self.declare_locals(callee)?;
        self.frame.site.is_tail &= !self.frame.variables.iter().any(Variable::is_pinned);
        if initialization.contains(InitClassResult::USE_HELPER) {
            self.initialize_class(self.context_class(site.info.context));
        }
        self.import_body()?;

        let caller = self.callers.pop().expect("the caller was set aside above");
        let frame = std::mem::replace(&mut self.frame, caller);
        if frame.returns.is_empty() {
            self.frame.ended = true;
            return Ok(());
        }
        self.join(frame.returns, false, place.region, place.weight)?;
        self.adopt_result(first_local, result_known);
        for local in frame.variables.iter().filter_map(Variable::pinned_local) {
            self.clear(Place::local(local), self.function.locals[local].ty.into());
        }
        Ok(())
    }

    fn bind_arguments(&mut self, callee: &MethodInfo, arguments: &[Item], context: Option<Value>) -> Result<()> {
        let mut arguments = arguments.iter().copied();
        let mut bind_next = |this: &mut Self, variable: Variable| {
            let usage = this.frame.scan.variables[this.frame.variables.len()];
            let item = arguments.next().expect("the counts were compared");
            let variable = this.bind(variable, usage, item)?;
            this.frame.variables.push(variable);
            Ok(item)
        };
        let mut context = context;
        if callee.args.has_this() && !callee.args.has_explicit_this() {
            let variable = self.this_variable(self.runtime.get_method_class(callee.method), LocalFlags::TEMPORARY);
            if let (Item::Value(this, _), true) =
                (bind_next(self, variable)?, callee.options.contains(MethodOptions::CONTEXT_FROM_THIS))
            {
                context = context.or(Some(this));
            }
        }
        self.frame.generic_context = context.map(|context| self.bind_hidden(context)).transpose()?;
        self.for_each_declared(&callee.args, |this, declared| {
            let usage = this.frame.scan.variables[this.frame.variables.len()];
            let known = this.declared_known(&callee.args, &declared, usage);
            bind_next(this, Variable::new(declared.ty, known, LocalFlags::TEMPORARY)).map(drop)
        })
    }

    /// A struct in one of the inlinee's own locals is now the caller's to keep.
    fn adopt_result(&mut self, first_local: usize, known: Known) {
        match self.stack.last_mut() {
            Some(Item::Struct { place: Place { base: Base::Local(local), .. }, owned, .. })
                if local.index() >= first_local =>
            {
                *owned = true;
                if let Some(addressed) = self.addressed.get_mut(local.index()) {
                    *addressed = false;
                }
            }
            Some(Item::Value(_, described @ Known::Nothing)) => *described = known,
            _ => {}
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        let function = &self.function;
        Checkpoint {
            block: self.block,
            weight: function.blocks[self.block].weight,
            block_insts: function.blocks[self.block].insts.len(),
            insts: function.insts.len(),
            blocks: function.blocks.len(),
            locals: function.locals.len(),
            calls: function.calls.len(),
            inlined: self.inliner.inlined.len(),
            depth: self.callers.len(),
        }
    }

    fn roll_back(&mut self, checkpoint: &Checkpoint) {
        if let Some(caller) = self.callers.drain(checkpoint.depth..).next() {
            self.frame = caller;
        }
        let function = &mut self.function;
        function.insts.truncate(checkpoint.insts);
        function.blocks.truncate(checkpoint.blocks);
        function.order.truncate(checkpoint.blocks);
        function.locals.truncate(checkpoint.locals);
        function.calls.truncate(checkpoint.calls);
        let block = &mut function.blocks[checkpoint.block];
        block.insts.truncate(checkpoint.block_insts);
        block.set_exit(Exit::Unreachable, &[], &[]);
        block.weight = checkpoint.weight;
        self.addressed.truncate(checkpoint.locals);
        self.inliner.inlined.truncate(checkpoint.inlined);
        (self.block, self.prefix) = (checkpoint.block, Prefix::default());
    }
}
