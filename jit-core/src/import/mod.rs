//! Turns IL into IR in one walk, inlining and folding as it goes, so that dead branches are never imported.
//!
//! It interprets the evaluation stack symbolically, so an instruction is emitted only when its result is needed as a value.
//! The importer is the only stage before the back end that asks the runtime anything. It also applies the calling
//! convention, so later stages see registers' worth of structs and never a signature.

mod address_taken;
mod arithmetic;
mod arrays;
mod arrivals;
mod boxing;
mod calls;
mod casts;
mod fields;
mod flow;
mod frame;
mod guards;
mod handles;
mod intrinsics;
mod memory;
mod method;
mod opcodes;
mod profile;
mod regions;
mod replacement;
mod scan;
mod signatures;
mod stack;
mod thread_statics;
mod types;
mod variables;

use jit_ee::{FieldHandle, JitFlags, JitInfo, MethodFlags, MethodInfo};

use self::address_taken::AddressTaken;
use self::arrivals::ArrivalPool;
use self::boxing::Boxes;
use self::calls::{InlineDecision, Inliner};
use self::frame::Frame;
use self::intrinsics::{LiteralSpan, TypeCalls};
use self::method::Root;
use self::opcodes::Prefix;
use self::profile::Profiles;
use self::stack::Item;
use self::types::TypeTable;
use crate::error::{Error, Result};
use crate::ir::{Block, Builder, Function, Value};
use crate::session::Session;
use crate::verifier::verify_deferred_reads;

/// The code of every opcode needs the first fields, up to `frame`. Each of the rest belongs to the module that defines its
/// type, and keeps its own fields private.
struct Importer<'i, 'a, 's> {
    runtime: JitInfo<'a>,
    session: &'i mut Session<'s>,
    function: Function,
    /// Where instructions go.
    block: Block,
    stack: Vec<Item>,
    prefix: Prefix,
    /// The method whose IL is being read.
    frame: Box<Frame<'a>>,
    arrivals: ArrivalPool,
    root: Root,
    inliner: Inliner,
    profiles: Profiles<'a>,
    types: TypeTable<'a>,
    type_calls: TypeCalls,
    boxes: Boxes,
    address_taken: AddressTaken,
    literal_span: Option<LiteralSpan>,
    /// The loads of read-only statics whose objects exist already.
    settled_objects: Vec<(Value, FieldHandle)>,
}

pub struct Imported {
    pub function: Function,
    /// What became of each call that the inliner considered.
    pub decisions: Vec<InlineDecision>,
}

/// The method to compile, after a first look at its IL.
pub struct Body<'m, 'a> {
    method: &'m MethodInfo<'a>,
    attributes: MethodFlags,
    frame: Box<Frame<'a>>,
}

impl<'m, 'a> Body<'m, 'a> {
    pub fn scan(runtime: JitInfo<'a>, method: &'m MethodInfo<'a>) -> Result<Self> {
        let attributes = runtime.get_method_attribs(method.method);
        Ok(Self { method, attributes, frame: Frame::root(runtime, method, attributes)? })
    }

    pub fn has_loops(&self) -> bool {
        self.frame.scan.has_loops || self.frame.regions.as_ref().is_some_and(|regions| regions.has_early_handler())
    }
}

pub fn import<'a>(
    runtime: JitInfo<'a>,
    Body { method, attributes, frame }: Body<'_, 'a>,
    request: &JitFlags,
    session: &mut Session,
) -> Result<Imported> {
    let insts_per_il_byte = if session.optimize { 4 } else { 1 };
    let expected = (method.il().len() + 16) * insts_per_il_byte;
    let mut importer = Importer {
        runtime,
        function: Function::new(expected),
        block: Block::ENTRY,
        stack: Vec::with_capacity(method.max_stack as usize + 2),
        prefix: Prefix::default(),
        frame,
        arrivals: ArrivalPool::with_capacity(expected / 8),
        root: Root::new(method.method, request, attributes),
        inliner: Inliner::new(method.il().len(), session),
        profiles: Profiles::new(request.flags, session),
        types: TypeTable::new(runtime, session),
        type_calls: TypeCalls::new(),
        boxes: Boxes::default(),
        address_taken: AddressTaken::with_capacity(expected),
        literal_span: None,
        settled_objects: Vec::new(),
        session,
    };
    importer.function.decisions = importer.session.decisions.clone();
    importer.begin_profile(method);
    importer.import_root(method)?;
    importer.allocate_counters();
    if importer.session.options.verify {
        verify_deferred_reads(&importer.function).map_err(|fault| Error::Internal(format!("in import: {fault}")))?;
        importer.function.resolve_aliases();
    }
    Ok(Imported { function: importer.function, decisions: importer.inliner.into_decisions() })
}

impl Importer<'_, '_, '_> {
    #[inline]
    fn emit(&mut self) -> Builder<'_> {
        Builder { function: &mut self.function, block: self.block }
    }
}
