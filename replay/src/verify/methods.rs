//! What the collection says of a method, and finding the context of a callee.

use std::rc::Rc;

use anyhow::Result;
use jit_collections::{Context, Reader, Tier, names};
use jit_ee::il::{self, Opcode};
use jit_ee::server::{Code, InstanceField, Symbol, called_intrinsic};
use jit_ee::{Address, ClassHandle, CompileFlags, Isa, JitInfo, MethodFlags, MethodHandle, MethodInfo};
use rustc_hash::FxHashMap;

use super::Reason;
use super::shapes::{Describer, Signature, Types};
use crate::engine::corpus::Member;
use crate::engine::workers::{Compilation, NoCode, Pool};

/// How the framework names intrinsics that are inexact, such as `ReciprocalEstimate`, or that are defined only for some
/// arguments, such as `ShuffleNative`.
const UNSPECIFIED_ENDINGS: [&str; 2] = ["Estimate", "Native"];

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

pub struct Method {
    pub index: u32,
    pub handle: MethodHandle,
    pub process: usize,
    /// Or why the method cannot be called.
    pub signature: Result<Signature, Reason>,
    pub types: Types,
    pub symbols: Vec<(Address, Symbol)>,
    pub constants: Vec<i64>,
    pub uses_avx512: bool,
}

/// One side's code for a method.
pub struct Compiled {
    pub code: Code,
    /// The addresses that its JIT learnt from the pool, which the method's own answers lack.
    pub symbols: Vec<(Address, Symbol)>,
}

impl Compiled {
    pub fn of(compilation: Compilation) -> Result<Self, NoCode> {
        let mut symbols = Vec::new();
        for (key, answer) in &compilation.pooled {
            Symbol::find_all(key, answer, |address, symbol| symbols.push((address, symbol)));
        }
        Ok(Self { code: compilation.result?, symbols })
    }
}

/// What is known of a method that some code has called.
pub struct Callee {
    pub name: String,
    pub never_returns: bool,
    /// Nothing if the collection has no context for it.
    pub method: Option<Rc<Method>>,
}

/// One thread's view of a collection.
pub struct Methods<'a> {
    member: &'a Member,
    directory: &'a Directory,
    pools: &'a [Pool; 2],
    reader: Reader<'a>,
    /// For callees, so that the first reader keeps its block.
    callee_reader: Reader<'a>,
    callees: FxHashMap<u32, Option<Rc<Method>>>,
    code: FxHashMap<(usize, u32), Option<Rc<Compiled>>>,
}

impl<'a> Methods<'a> {
    pub fn new(member: &'a Member, directory: &'a Directory, pools: &'a [Pool; 2]) -> Self {
        let (reader, callee_reader) = (member.collection.reader(), member.collection.reader());
        Self {
            member,
            directory,
            pools,
            reader,
            callee_reader,
            callees: FxHashMap::default(),
            code: FxHashMap::default(),
        }
    }

    pub fn describe(&mut self, index: u32) -> Result<Option<Method>> {
        Ok(describe(index, &self.reader.context(index as usize)?))
    }

    fn inspect<T>(&mut self, method: &Method, look: impl for<'i> FnOnce(JitInfo<'i>) -> T) -> Result<Option<T>> {
        let reader = if self.callees.contains_key(&method.index) { &mut self.callee_reader } else { &mut self.reader };
        Ok(reader.context(method.index as usize)?.inspect(|info, _| look(info)))
    }

    pub fn note_class(&mut self, user: &Method, class: ClassHandle, types: &mut Types) -> Result<()> {
        self.inspect(user, |info| Describer::new(info, types).note_class(class, 0)).map(drop)
    }

    pub fn callee(&mut self, caller: &Method, handle: MethodHandle) -> Result<Callee> {
        let (name, never_returns) = self
            .inspect(caller, |info| (names::method(info, handle), never_returns(info, handle)))?
            .unwrap_or_default();
        // The last context of a method is its most optimised one. Handles mean something only within one process.
        for &index in self.directory.0.get(&name).into_iter().flatten().rev() {
            if !self.callees.contains_key(&index) {
                self.callees.insert(index, describe(index, &self.callee_reader.context(index as usize)?).map(Rc::new));
            }
            let method = self.callees[&index]
                .clone()
                .filter(|method| (method.handle, method.process) == (handle, caller.process));
            if method.is_some() {
                return Ok(Callee { name, never_returns, method });
            }
        }
        Ok(Callee { name, never_returns, method: None })
    }

    /// The name of an intrinsic in a context's code whose result .NET leaves to the compiler and the processor.
    pub fn unspecified_operation(&mut self, index: u32) -> Result<Option<String>> {
        let context = self.callee_reader.context(index as usize)?;
        let called = context.own_answers().filter_map(|own| called_intrinsic(own.key, own.answer));
        let found = context.inspect(|info, root| {
            let root = Some(root.method).filter(|root| info.get_method_attribs(*root).contains(MethodFlags::INTRINSIC));
            let name = |method| info.run_with_error_trap(|| info.get_method_name_from_metadata(method).name);
            let is_unspecified = |name: &&str| UNSPECIFIED_ENDINGS.iter().any(|ending| name.ends_with(ending));
            root.into_iter().chain(called).filter_map(name).find(is_unspecified).map(str::to_owned)
        });
        Ok(found.flatten())
    }

    /// The callee as one side's JIT compiles it, if it does.
    pub fn code(&mut self, side: usize, method: &Method) -> Result<Option<Rc<Compiled>>> {
        let key = (side, method.index);
        if !self.code.contains_key(&key) {
            let compilation = self.pools[side].compile(self.member, &[method.index])?.pop();
            self.code.insert(key, compilation.and_then(|compilation| Compiled::of(compilation).ok()).map(Rc::new));
        }
        Ok(self.code[&key].clone())
    }
}

fn describe(index: u32, context: &Context) -> Option<Method> {
    let fields: Vec<_> = context.own_answers().filter_map(|own| InstanceField::find(own.key, own.answer)).collect();
    context.inspect(|info, method| {
        let mut types = Types::default();
        let mut describer = Describer::new(info, &mut types);
        describer.note_fields(&fields);
        let request = info.get_jit_flags();
        let signature =
            callable(method, request.flags).and_then(|()| describer.signature(method).ok_or(Reason::UnknownLayout));
        let symbols = context.symbols().iter().collect();
        let (process, uses_avx512) = (context.process_number(), request.instruction_sets.contains(Isa::AVX512));
        Method {
            index,
            handle: method.method,
            process,
            signature,
            types,
            symbols,
            constants: constants(method),
            uses_avx512,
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

fn constants(method: &MethodInfo) -> Vec<i64> {
    let loads = il::instructions(method.il())
        .flatten()
        .filter(|load| matches!(load.opcode, Opcode::LdcI4S | Opcode::LdcI4 | Opcode::LdcI8));
    loads.map(|load| load.operand).collect()
}

fn never_returns(info: JitInfo, method: MethodHandle) -> bool {
    let body = info.run_with_error_trap(|| info.get_method_info(method, jit_ee::ContextHandle::NULL));
    let body = body.flatten().or_else(|| {
        info.run_with_error_trap(|| info.get_method_info(method, jit_ee::ContextHandle::of_method(method)))?
    });
    let opcodes: Vec<Opcode> = body
        .iter()
        .flat_map(|body| il::instructions(body.il()))
        .flatten()
        .map(|instruction| instruction.opcode)
        .collect();
    opcodes.contains(&Opcode::Throw) && !opcodes.iter().any(|opcode| matches!(opcode, Opcode::Ret | Opcode::Jmp))
}
