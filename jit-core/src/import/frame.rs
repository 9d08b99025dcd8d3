//! The state of one method's import: the method being compiled, or an inlinee.

use std::rc::Rc;

use jit_ee::{ContextHandle, JitInfo, MethodFlags, MethodHandle, MethodInfo, MethodOptions, ModuleHandle};

use super::flow::Progress;
use super::profile::FrameProfile;
use super::regions::{Clauses, Regions};
use super::scan::{IlBlock, NO_SUCH_VARIABLE, Scan};
use super::types::Ty;
use super::variables::Variable;
use crate::error::Result;
use crate::ir::{Position, Region};

/// Where a method's code ends up.
#[derive(Clone, Copy)]
pub struct Site {
    pub region: Region,
    pub weight: f32,
    pub in_loop: bool,
    /// Whether the method being compiled returns as soon as this one does, and with its result.
    pub is_tail: bool,
    /// The share of the usual growth that inlining may cause in it.
    pub growth_share: f32,
}

pub struct Frame<'a> {
    /// The frame that it is being inlined into, and how many there are in all.
    pub caller: Option<Box<Self>>,
    pub depth: usize,
    pub method: MethodHandle,
    pub module: ModuleHandle,
    /// The instantiation in which its tokens are resolved.
    pub context: ContextHandle,
    pub il: &'a [u8],
    /// The position of its first instruction. `None` for an inlinee whose code takes the position of its call.
    pub start: Option<Position>,
    pub scan: Rc<Scan>,
    pub zero_locals: bool,
    pub result: Ty,
    pub site: Site,
    /// The arguments and locals, numbered as in the scan.
    pub variables: Vec<Variable>,
    /// Shared code's instantiation: its hidden argument, or its original `this`.
    pub generic_context: Option<Variable>,
    pub regions: Option<Box<Regions>>,
    pub progress: Progress,
    pub profile: FrameProfile,

    // The block being imported.
    pub current: IlBlock,
    /// The offset of the next instruction.
    pub next: u32,
    pub weight: f32,
    pub in_loop: bool,
    /// Whether it runs once, and before every block that is imported later.
    pub dominates_rest: bool,
    /// Whether control has left it.
    pub ended: bool,
}

pub fn argument_count(method: &MethodInfo) -> usize {
    usize::from(method.args.arg_count) + usize::from(method.args.has_this() && !method.args.has_explicit_this())
}

impl<'a> Frame<'a> {
    pub fn root(runtime: JitInfo<'a>, method: &MethodInfo<'a>, attributes: MethodFlags) -> Result<Box<Self>> {
        let clauses = Clauses::read(runtime, method)?;
        let arguments = argument_count(method);
        let locals = method.locals.arg_count.into();
        let mut scan = Scan::new(method.il(), arguments, locals, &clauses.boundaries(), &clauses.entries())?;
        if attributes.contains(MethodFlags::SYNCHRONIZED) && method.args.has_this() {
            // Taking the lock reads `this`.
            Rc::make_mut(&mut scan).variables[0].loads += 1;
        }
        let regions = Regions::new(clauses, &scan)?;
        let site = Site { region: Region::BODY, weight: 1.0, in_loop: false, is_tail: true, growth_share: 1.0 };
        let mut frame = Self::new(method, scan, ContextHandle::METHOD_BEING_COMPILED, site);
        frame.regions = regions;
        frame.start = Some(Position::START);
        Ok(frame)
    }

    #[inline]
    pub fn new(method: &MethodInfo<'a>, scan: Rc<Scan>, context: ContextHandle, site: Site) -> Box<Self> {
        let progress = Progress::new(&scan);
        let variables = Vec::with_capacity(scan.variables.len());
        // Allocating first lets the frame be built in place.
        Box::write(
            Box::new_uninit(),
            Self {
                caller: None,
                depth: 0,
                method: method.method,
                module: method.scope,
                context,
                il: method.il(),
                start: None,
                zero_locals: method.options.contains(MethodOptions::INIT_LOCALS),
                result: Ty::VOID,
                site,
                variables,
                generic_context: None,
                regions: None,
                progress,
                profile: FrameProfile::None,
                scan,
                current: IlBlock(0),
                next: 0,
                weight: site.weight,
                in_loop: site.in_loop,
                dominates_rest: false,
                ended: false,
            },
        )
    }

    /// The index in [`Self::variables`] of an argument.
    #[inline]
    pub fn argument(&self, number: usize) -> Result<usize> {
        if number < self.scan.arguments { Ok(number) } else { Err(NO_SUCH_VARIABLE) }
    }

    /// The index in [`Self::variables`] of a local.
    #[inline]
    pub fn local(&self, number: usize) -> Result<usize> {
        let index = self.scan.arguments + number;
        if index < self.variables.len() { Ok(index) } else { Err(NO_SUCH_VARIABLE) }
    }

    pub fn is_root(&self) -> bool {
        self.caller.is_none()
    }

    /// Whether it, or a frame around it, is that method's.
    pub fn is_within(&self, method: MethodHandle) -> bool {
        std::iter::successors(Some(self), |frame| frame.caller.as_deref()).any(|frame| frame.method == method)
    }

    /// The opcode of the next instruction, if that is in the current block.
    pub fn next_opcode(&self) -> Option<jit_ee::il::Opcode> {
        let in_block = self.next < self.scan.blocks[self.current].end;
        in_block.then(|| jit_ee::il::decode(self.il, self.next).ok()).flatten().map(|next| next.opcode)
    }
}
