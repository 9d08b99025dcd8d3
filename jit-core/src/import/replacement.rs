//! On-stack replacement (OSR), by which a loop moves from tier-0 code to optimised code while it runs.
//!
//! Tier-0 code counts down at the head of each loop, a *patchpoint*, and calls the runtime at zero. The runtime then asks
//! for a *replacement*: the rest of the method from that head on. That takes the frame over and extends it downwards, so
//! to it the variables are parameters that lie in the frame. The frame is described as RyuJIT does it, and either JIT
//! can replace the other's.

use std::rc::Rc;

use jit_ee::il::{self, Opcode};
use jit_ee::{CompileFlags, Helper, MethodFlags, MethodInfo, MethodOptions, Tier0Frame};

use super::method::Arrived;
use super::scan::IlBlock;
use super::types::Ty;
use super::variables::Variable;
use super::{Body, Importer};
use crate::error::{Error, Result};
use crate::ir::{BinaryOp, CallFlags, Cond, Local, LocalFlags, Location, Place, Position, Replacement, Throw, Type};
use crate::isa::Architecture;
use crate::session::Session;

/// The rounds before a frame first calls the runtime, which has a replacement made at the tenth such call.
const FIRST_COUNT: u32 = 1000;
/// The same for a hot method's instrumented code. Tier 1 has a profile only of what a call did before it was replaced.
const FIRST_COUNT_WHEN_HOT: u32 = 100_000;
/// From the frame pointer to the stack arguments.
const LINK_BYTES: i32 = 16;
const MISFIT: Error = Error::Declined("a tier-0 frame that does not fit the method");

impl Body<'_, '_> {
    /// Whether jit-core can describe the method's frame, and take such a frame over.
    pub fn is_replaceable(&self, request: CompileFlags, session: &Session) -> bool {
        let scan = &self.frame.scan;
        // The runtime's copy of `this` would part from the variable.
        let changes_this = has_this(self.method) && (scan.variables[0].stores > 0 || scan.variables[0].addressed);
        session.options.enable.replacement
            && session.target.architecture == Architecture::X64
            && !(scan.needs_own_frame || changes_this)
            && !self.attributes.intersects(MethodFlags::SYNCHRONIZED | MethodFlags::DISABLE_TIER0_FOR_LOOPS)
            && !request.intersects(CompileFlags::REVERSE_PINVOKE | CompileFlags::PUBLISH_SECRET_PARAM)
            && self.frame.regions.as_ref().is_none_or(|regions| !regions.has_loop_in_handler(scan))
    }
}

fn has_this(method: &MethodInfo) -> bool {
    method.args.has_this() && !method.args.has_explicit_this()
}

/// Tier-0 code.
impl Importer<'_, '_, '_> {
    #[cold]
    pub(super) fn start_countdown(&mut self) {
        let is_hot = self.root.flags.contains(CompileFlags::BB_INSTR);
        let usual = if is_hot { FIRST_COUNT_WHEN_HOT } else { FIRST_COUNT };
        let first = self.function.int(Type::I32, self.session.options.first_count.unwrap_or(usual).into());
        let counter = self.function.new_local(Type::I32, LocalFlags::TEMPORARY);
        self.emit().store(Place::local(counter), Type::I32, first);
        self.root.countdown = Some(counter);
        // The replacement may need it where this code does not.
        self.function.generic_context = self.root.generic_context;
    }

    /// Adds a patchpoint, if the block heads a loop.
    #[cold]
    pub(super) fn count_down(&mut self, block: IlBlock, counter: Local) {
        let scan = &self.frame.scan;
        if !self.stack.is_empty() || scan.loops.binary_search_by_key(&block, |span| span.start).is_err() {
            return;
        }
        let offset = scan.blocks[block].start;
        let [zero, one, il_offset] = [0, 1, offset].map(|number| self.function.int(Type::I32, number.into()));
        let count = self.emit().load(Place::local(counter), Type::I32);
        let count = self.emit().binary(BinaryOp::Sub, Type::I32, count, one);
        self.emit().store(Place::local(counter), Type::I32, count);
        let goes_on = self.emit().compare(Cond::Gt, count, zero);
        let region = self.region();
        let [call, next] = [0.0, self.frame.weight].map(|weight| self.function.new_block(region, weight));
        self.emit().branch(goes_on, next, call);
        self.block = call;
        let address = self.function.local_address(counter, 0);
        self.call_void_helper(Helper::PATCHPOINT, &[address, il_offset], CallFlags::empty());
        self.emit().jump(next);
        self.block = next;
        self.function.locate_new_values(Position::START.at(offset));
    }

    /// Gives every variable a home, and lists those in the runtime's order.
    #[cold]
    pub(super) fn list_homes(&mut self, method: &MethodInfo) {
        let context = self.frame.generic_context;
        let hidden = self.root.return_buffer.into_iter().chain(context.filter(|_| method.args.has_type_arg()));
        let hidden: Vec<_> = hidden.filter_map(|variable| Some((variable.local()?, false))).collect();
        let mut homes: Vec<_> = (0..self.frame.variables.len())
            .map(|index| {
                let local = self.variable_local(index);
                // RyuJIT would take the bytes above a small variable for its extension.
                (local, self.frame.scan.variables[index].addressed || self.function.locals[local].ty.is_small())
            })
            .collect();
        // `this` is needed as the context even if the IL never loads it.
        if let Some(this) = context.and_then(|context| context.local()).filter(|_| !method.args.has_type_arg()) {
            homes[0].0 = this;
        }
        let first_argument = usize::from(has_this(method));
        homes.splice(first_argument..first_argument, hidden);
        self.function.replacement = Some(Box::new(Replacement::Awaited { homes }));
    }
}

/// Among the stack arguments, where the tier-0 frame lies at negative offsets.
fn incoming(frame_offset: i32) -> u32 {
    frame_offset.wrapping_sub(LINK_BYTES) as u32
}

/// The replacement.
impl Importer<'_, '_, '_> {
    /// Receives the variables of the tier-0 frame. Returns the block in which the code goes on.
    #[cold]
    pub(super) fn take_over_frame(&mut self, method: &MethodInfo) -> Result<(IlBlock, Tier0Frame)> {
        let (il_offset, bytes) = self.runtime.get_osr_info();
        let tier0 = Tier0Frame::parse(bytes).ok_or(MISFIT)?;
        let entry = self.frame.scan.blocks.binary_search_by_key(&il_offset, |block| block.start).map_err(|_| MISFIT)?;
        let variables = self.inherited_variables(method)?;
        let has_buffer = self.uses_return_buffer(self.frame.result);
        let hidden_count = usize::from(has_buffer) + usize::from(method.args.has_type_arg());
        let mut offsets: Vec<_> = tier0.variables.iter().map(|variable| incoming(variable.offset)).collect();
        if offsets.len() != variables.len() + hidden_count {
            return Err(MISFIT);
        }
        let first_argument = usize::from(has_this(method));
        let hidden: Vec<_> = offsets.drain(first_argument..first_argument + hidden_count).collect();
        let hidden: Vec<_> = hidden.into_iter().map(|offset| self.param(Location::Stack(offset), Type::I64)).collect();
        let arrive = |(index, offset)| self.inherit(&variables[index], index, offset);
        let arrived: Vec<_> = offsets.into_iter().enumerate().map(arrive).collect();

        self.root.return_buffer = has_buffer.then(|| self.bind_hidden(hidden[0])).transpose()?;
        let context = match (hidden.last(), arrived.first()) {
            (Some(&context), _) if method.args.has_type_arg() => Some((context, tier0.generic_context)),
            (_, Some(&Arrived::Value(this))) if method.options.contains(MethodOptions::CONTEXT_FROM_THIS) => {
                Some((this, tier0.kept_this))
            }
            _ => None,
        };
        if let Some((context, copy)) = context {
            self.receive_context(method.options, context, Location::Stack(incoming(copy.ok_or(MISFIT)?)))?;
        }
        for (index, (variable, arrived)) in variables.into_iter().zip(arrived).enumerate() {
            self.adopt_variable(variable, index, arrived)?;
        }
        self.root.inherited_cookie = tier0.cookie.map(|offset| self.inherit_cookie(offset));
        Ok((IlBlock(entry as u32), tier0))
    }

    /// The arguments, then the locals.
    fn inherited_variables(&mut self, method: &MethodInfo) -> Result<Vec<Variable>> {
        let class = has_this(method).then(|| self.runtime.get_method_class(method.method));
        let mut variables = Vec::from_iter(class.map(|class| self.this_variable(class, LocalFlags::PARAMETER)));
        for sig in [&method.args, &method.locals] {
            self.for_each_declared(sig, |this, declared| {
                let mut flags = LocalFlags::PARAMETER;
                flags.set(LocalFlags::PINNED, declared.pinned && matches!(declared.ty, Ty::Scalar(ty) if ty.is_gc()));
                let known = this.declared_known(sig, &declared, this.frame.scan.variables[variables.len()]);
                variables.push(Variable::new(declared.ty, known, flags));
                Ok(())
            })?;
        }
        Ok(variables)
    }

    /// Whether the tier-0 code may have left something that relies on a variable's home: a pointer to it, or a pin.
    fn must_stay(&self, variable: &Variable, index: usize) -> bool {
        self.frame.scan.variables[index].addressed || variable.is_pinned()
    }

    fn inherit(&mut self, variable: &Variable, index: usize, offset: u32) -> Arrived {
        match variable.ty() {
            Ty::Scalar(ty) if !self.must_stay(variable, index) => {
                Arrived::Value(self.param(Location::Stack(offset), ty))
            }
            _ => Arrived::Stack(offset),
        }
    }

    fn adopt_variable(&mut self, variable: Variable, index: usize, arrived: Arrived) -> Result<()> {
        let usage = self.frame.scan.variables[index];
        let variable = match arrived {
            Arrived::Stack(offset) => {
                let local = self.new_home(&variable);
                self.function.locals[local].incoming = Some(offset);
                self.bind_local(variable, usage, local)
            }
            arrived => self.home_parameter(variable, usage, arrived)?,
        };
        self.frame.variables.push(variable);
        Ok(())
    }

    fn inherit_cookie(&mut self, offset: i32) -> Local {
        let cookie = self.function.new_local(Type::I64, LocalFlags::RESIDENT | LocalFlags::EXPOSED);
        self.function.locals[cookie].incoming = Some(incoming(offset));
        cookie
    }

    /// The buffers of the tier-0 frame are still in use, so its cookie is checked on the way out.
    #[cold]
    pub(super) fn check_inherited_cookie(&mut self, cookie: Local) {
        let secret = self.function.int(Type::I64, self.runtime.get_gs_cookie().0 as i64);
        let found = self.emit().load(Place::local(cookie), Type::I64);
        self.check(Cond::Eq, found, secret, Throw::FailFast);
    }

    /// Imports what can follow `entry`.
    ///
    /// To enter a nest of loops in the middle would merge them into one. So the rest of each inner loop is peeled: it gets
    /// a copy of its own, which leads to a whole one.
    #[cold]
    pub(super) fn import_from(&mut self, entry: IlBlock, tier0: &Tier0Frame) -> Result<()> {
        const MOST_PEELED: usize = 3;
        // With copies, the IL no longer says how many edges lead to a block.
        let scan = Rc::make_mut(&mut self.frame.scan);
        scan.blocks.iter_mut().for_each(|block| block.predecessors = u32::MAX);
        let mut around: Vec<_> = scan.loops.iter().filter(|span| span.contains(&entry)).cloned().collect();
        around.sort_by_key(|span| span.end.0 - span.start.0);
        around.truncate(around.len().saturating_sub(1).min(MOST_PEELED));
        self.import_peeled(entry, &around)?;

        self.expose_unseen_addresses()?;
        let stays = |&(index, variable): &(usize, &Variable)| self.must_stay(variable, index);
        let kept = self.frame.variables.iter().enumerate().filter(stays).filter_map(|(_, it)| it.local()).collect();
        self.function.replacement = Some(Box::new(Replacement::TakesOver { frame_bytes: tier0.size, kept }));
        Ok(())
    }

    /// The optimiser sees where an address goes only if the code that takes it is part of the replacement.
    fn expose_unseen_addresses(&mut self) -> Result<()> {
        let frame = &*self.frame;
        for (_, block) in frame.scan.blocks.entries().filter(|&(block, _)| !frame.progress.has_reached(block)) {
            let mut offset = block.start;
            while offset < block.end {
                let instruction = il::decode(frame.il, offset)?;
                offset = instruction.next;
                let index = match instruction.opcode {
                    Opcode::LdargaS | Opcode::Ldarga => frame.argument(instruction.operand as usize)?,
                    Opcode::LdlocaS | Opcode::Ldloca => frame.local(instruction.operand as usize)?,
                    _ => continue,
                };
                let is_used_up = matches!(il::decode(frame.il, offset)?.opcode, Opcode::Initobj | Opcode::Ldfld);
                if let Some(local) = frame.variables[index].local().filter(|_| !is_used_up) {
                    self.function.locals[local].flags |= LocalFlags::EXPOSED | LocalFlags::RESIDENT;
                }
            }
        }
        Ok(())
    }
}
