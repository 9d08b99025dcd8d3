//! What the collection says of a method, its types and its callees.

pub mod describer;
pub mod knowledge;
pub mod overreads;
pub mod shapes;

use std::rc::Rc;

use anyhow::Result;
use jit_collections::{Context, Reader, Tier};
use jit_ee::il::{self, Opcode};
use jit_ee::server::{Code, Fact, InstanceField, Symbol, called_intrinsic};
use jit_ee::{Address, CompileFlags, Isa, JitInfo, MethodFlags, MethodHandle, MethodInfo};
use rustc_hash::FxHashMap;

use self::describer::Describer;
use self::overreads::Overread;
use self::shapes::{Signature, Types};
use super::{Reason, Side};
use crate::engine::corpus::Member;
use crate::engine::workers::{Compilation, NoCode};
use crate::os::affinity;
use crate::verify::Compilers;

const MOST_KEPT_BODIES: usize = 1500;

/// The contexts of one collection that can be called, by name.
pub struct Directory(FxHashMap<String, Vec<u32>>);

impl Directory {
    pub fn new(member: &Member) -> Result<Self> {
        let mut by_name: FxHashMap<String, Vec<u32>> = FxHashMap::default();
        for (index, summary) in (0..).zip(member.collection.summaries()) {
            let summary = summary?;
            if !matches!(summary.tier, Tier::Tier1Osr | Tier::InstrumentedTier0 | Tier::InstrumentedTier1) {
                by_name.entry(summary.name).or_default().push(index);
            }
        }
        Ok(Self(by_name))
    }
}

/// What some answers of a recording tell.
#[derive(Default)]
pub struct Answers {
    symbols: Vec<(Address, Symbol)>,
    facts: Vec<Fact>,
}

impl Answers {
    fn of<'a>(answers: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let mut found = Self::default();
        for (key, answer) in answers {
            Symbol::find_all(key, answer, |address, symbol| found.symbols.push((address, symbol)));
            Fact::find_all(key, answer, |fact| found.facts.push(fact));
        }
        found
    }
}

pub struct Method {
    pub index: u32,
    pub handle: MethodHandle,
    process: usize,
    /// Or why the method cannot be called.
    pub signature: Result<Rc<Signature>, Reason>,
    /// What it is given as its generic context, if it takes one: its own handle, or its class's.
    pub generic_context: Address,
    types: Types,
    answers: Answers,
    pub constants: Rc<[i64]>,
    pub overread: Option<Overread>,
    pub has_localloc: bool,
    pub uses_avx512: bool,
}

/// One side's code for a method.
pub struct Compiled {
    pub code: Rc<Code>,
    /// What its JIT learnt from the pool, which the method's own answers lack.
    answers: Answers,
    inlined: Vec<MethodHandle>,
}

impl Compiled {
    pub fn of(compilation: Compilation) -> Result<Self, NoCode> {
        let inlined = compilation.inlining.iter().filter(|decision| decision.refusal.is_none());
        Ok(Self {
            code: Rc::new(compilation.result?),
            answers: Answers::of(compilation.pooled.iter().map(|(key, answer)| (&key[..], &answer[..]))),
            inlined: inlined.map(|decision| MethodHandle(decision.callee)).collect(),
        })
    }
}

/// A method with both sides' code.
pub struct Body {
    pub method: Rc<Method>,
    pub sides: [Compiled; 2],
}

impl Body {
    pub fn code(&self, side: Side) -> &Rc<Code> {
        &self.sides[side as usize].code
    }
}

/// One thread's view of a collection.
pub struct Methods<'a> {
    member: &'a Member,
    directory: &'a Directory,
    compilers: &'a Compilers,
    reader: Reader<'a>,
    bodies: FxHashMap<(usize, MethodHandle), Option<Rc<Body>>>,
}

impl<'a> Methods<'a> {
    pub fn new(member: &'a Member, directory: &'a Directory, compilers: &'a Compilers) -> Self {
        let reader = member.collection.reader().for_jumping();
        Self { member, directory, compilers, reader, bodies: FxHashMap::default() }
    }

    pub fn describe(&mut self, index: u32) -> Result<Option<Method>> {
        Ok(describe(index, &self.context(index)?))
    }

    pub fn name(&mut self, index: u32) -> Result<String> {
        Ok(self.reader.context(index as usize)?.summary()?.name.clone())
    }

    fn context(&mut self, index: u32) -> Result<Context<'_>> {
        Ok(self.reader.context(index as usize)?)
    }

    /// Asks questions in the context of `method`. Nothing if one has no answer.
    pub fn inspect<T>(&mut self, method: &Method, look: impl for<'i> FnOnce(JitInfo<'i>) -> T) -> Result<Option<T>> {
        Ok(self.context(method.index)?.inspect(|info, _| look(info)))
    }

    /// The callee of this name and handle, if the collection has it and both JITs compile it.
    pub fn body(&mut self, caller: &Method, name: &str, handle: MethodHandle) -> Result<Option<Rc<Body>>> {
        // Handles mean something only within one process.
        let key = (caller.process, handle);
        if !self.bodies.contains_key(&key) {
            if self.bodies.len() == MOST_KEPT_BODIES {
                self.bodies.clear();
            }
            let body = self.find(name, key)?.map(|method| self.compile(method)).transpose()?.flatten();
            self.bodies.insert(key, body.map(Rc::new));
        }
        Ok(self.bodies[&key].clone())
    }

    fn find(&mut self, name: &str, key: (usize, MethodHandle)) -> Result<Option<Method>> {
        // The last context of a method is its most optimised one.
        for &index in self.directory.0.get(name).into_iter().flatten().rev() {
            let context = self.context(index)?;
            if context.inspect(|_, method| (context.process_number(), method.method)) == Some(key) {
                let is_callable = |method: &Method| !matches!(method.signature, Err(Reason::SpecialEntry));
                return Ok(describe(index, &context).filter(is_callable));
            }
        }
        Ok(None)
    }

    fn compile(&self, method: Method) -> Result<Option<Body>> {
        affinity::release();
        let [base, diff] = self.compilers.compile_callee(self.member, method.index)?.map(Compiled::of);
        let sides = base.ok().zip(diff.ok());
        Ok(sides.map(|sides| Body { method: Rc::new(method), sides: sides.into() }))
    }

    /// The name of an intrinsic that a method is or calls, among those that `wanted` accepts.
    pub fn find_intrinsic(&mut self, index: u32, wanted: impl Fn(&str) -> bool) -> Result<Option<String>> {
        let context = self.context(index)?;
        let called = context.own_answers().filter_map(|own| called_intrinsic(own.key, own.answer));
        let found = context.inspect(|info, root| {
            let root = Some(root.method).filter(|root| info.get_method_attribs(*root).contains(MethodFlags::INTRINSIC));
            let name = |method| info.run_with_error_trap(|| info.get_method_name_from_metadata(method).name);
            root.into_iter().chain(called).filter_map(name).find(|name| wanted(name)).map(str::to_owned)
        });
        Ok(found.flatten())
    }
}

fn describe(index: u32, context: &Context) -> Option<Method> {
    let fields: Vec<_> = context.own_answers().filter_map(|own| InstanceField::find(own.key, own.answer)).collect();
    let answers = Answers::of(context.own_answers().map(|own| (own.key, own.answer)));
    context.inspect(|info, method| {
        let mut types = Types::default();
        let mut describer = Describer::new(info, &mut types);
        describer.note_fields(&fields);
        let request = info.get_jit_flags();
        for fact in &answers.facts {
            match *fact {
                Fact::CastTarget(class) => describer.note_cast_target(class),
                // A profile has a JIT test for the likeliest classes, and only objects of those get past the tests.
                Fact::Override { class, .. } | Fact::Cast { from: class, .. }
                    if request.flags.contains(CompileFlags::TIER1) =>
                {
                    describer.note_cast_target(class)
                }
                _ => {}
            }
        }
        let overread = overreads::find(info, method);
        let signature = callable(method, request.flags)
            .and_then(|()| if overread == Some(Overread::Always) { Err(Reason::Overread) } else { Ok(()) })
            .and_then(|()| describer.signature(method.method, &method.args).ok_or(Reason::UnknownLayout));
        let is_generic = !method.args.method_instantiation().is_empty();
        Method {
            index,
            handle: method.method,
            process: context.process_number(),
            signature: signature.map(Rc::new),
            generic_context: if is_generic { method.method.0 } else { info.get_method_class(method.method).0 },
            types,
            answers,
            constants: constants(method),
            overread,
            has_localloc: il::instructions(method.il())
                .flatten()
                .any(|instruction| instruction.opcode == Opcode::Localloc),
            uses_avx512: request.instruction_sets.contains(Isa::AVX512),
        }
    })
}

fn callable(method: &MethodInfo, flags: CompileFlags) -> Result<(), Reason> {
    let special = CompileFlags::OSR | CompileFlags::IL_STUB | CompileFlags::REVERSE_PINVOKE | CompileFlags::ASYNC;
    if flags.intersects(special) || method.args.is_vararg() || method.args.has_explicit_this() {
        Err(Reason::SpecialEntry)
    } else {
        Ok(())
    }
}

fn constants(method: &MethodInfo) -> Rc<[i64]> {
    let loads = il::instructions(method.il())
        .flatten()
        .filter(|load| matches!(load.opcode, Opcode::LdcI4S | Opcode::LdcI4 | Opcode::LdcI8));
    loads.map(|load| load.operand).collect()
}
