//! All that either JIT was told about a method and its callees. The stand-in for the runtime must agree with it.

use std::collections::BTreeMap;
use std::rc::Rc;

use jit_ee::server::{Fact, RecordedCall, Symbol};
use jit_ee::{
    Address, ClassHandle, FieldHandle, FieldInfo, LookupSource, MethodFlags, MethodHandle, RuntimeLookup, TypeCompare,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shapes::{Class, Types};
use super::{Answers, Body, Method};

/// Something that is known, and the method in whose context more can be asked about it.
pub struct Known<T> {
    pub value: T,
    pub user: Rc<Method>,
}

#[derive(Clone, Default)]
pub struct StaticField {
    pub info: Option<FieldInfo>,
    /// The parts that a JIT may have folded, by offset.
    pub content: BTreeMap<u32, Vec<u8>>,
    pub object_class: Option<ClassHandle>,
}

pub struct Lookup {
    pub source: LookupSource,
    pub walk: RuntimeLookup,
    pub result: Symbol,
}

pub struct Override {
    pub declared: MethodHandle,
    pub class: ClassHandle,
    pub target: MethodHandle,
}

#[derive(Default)]
pub struct Knowledge {
    pub types: Types,
    pub symbols: BTreeMap<Address, Known<Symbol>>,
    pub statics: FxHashMap<FieldHandle, StaticField>,
    pub calls: BTreeMap<MethodHandle, Vec<Known<RecordedCall>>>,
    pub lookups: Vec<Known<Lookup>>,
    pub overrides: Vec<Override>,
    pub never_return: FxHashSet<MethodHandle>,
    pub inlined: FxHashSet<MethodHandle>,
    /// Whether the code may ask if the constructor of some class has run.
    pub has_init_flags: bool,
    /// The methods in whose IL each method is called.
    callers: FxHashMap<MethodHandle, FxHashSet<MethodHandle>>,
    intrinsics: FxHashSet<MethodHandle>,
    /// For each class, the answers about casts to it, by the class that is cast.
    casts: FxHashMap<ClassHandle, Vec<(ClassHandle, TypeCompare)>>,
}

impl Knowledge {
    pub fn absorb(&mut self, body: &Body) {
        self.types.absorb(&body.method.types);
        self.absorb_answers(&body.method.answers, &body.method);
        for side in &body.sides {
            self.absorb_answers(&side.answers, &body.method);
            self.inlined.extend(&side.inlined);
        }
    }

    fn absorb_answers(&mut self, answers: &Answers, user: &Rc<Method>) {
        answers.symbols.iter().for_each(|&(address, symbol)| self.add_symbol(address, symbol, user));
        for fact in &answers.facts {
            match *fact {
                Fact::StaticField(field, info) => _ = self.statics.entry(field).or_default().info.get_or_insert(info),
                Fact::StaticContent(field, offset, ref bytes) => {
                    let known = self.statics.entry(field).or_default().content.entry(offset).or_default();
                    if known.len() < bytes.len() {
                        known.clone_from(bytes);
                    }
                }
                Fact::StaticClass(field, class) => self.statics.entry(field).or_default().object_class = Some(class),
                Fact::Call(caller, ref call) => {
                    let (callee, flags) = call.read(|call| (call.method, call.method_flags));
                    self.callers.entry(callee).or_default().insert(caller);
                    self.intrinsics.extend(flags.contains(MethodFlags::INTRINSIC).then_some(callee));
                    let known = Known { value: call.clone(), user: user.clone() };
                    self.calls.entry(callee).or_default().push(known);
                }
                Fact::Lookup(source, walk, result) => {
                    if let Symbol::Class(ClassHandle(handle)) | Symbol::Method(MethodHandle(handle)) = result {
                        self.add_symbol(handle, result, user);
                    }
                    self.lookups.push(Known { value: Lookup { source, walk, result }, user: user.clone() });
                }
                Fact::NeverReturns(method) => _ = self.never_return.insert(method),
                Fact::Override { declared, class, target } => self.overrides.push(Override { declared, class, target }),
                Fact::Cast { from, to, succeeds } => self.casts.entry(to).or_default().push((from, succeeds)),
                Fact::CastTarget(_) => {}
            }
        }
    }

    /// Of several symbols for one address, the one that says most about it stays.
    pub fn add_symbol(&mut self, address: Address, symbol: Symbol, user: &Rc<Method>) {
        let rank = |symbol| match symbol {
            Symbol::StaticValue(_) | Symbol::Statics(_) => 0,
            Symbol::Other(_) => 1,
            Symbol::Helper(_) => 3,
            _ => 2,
        };
        self.has_init_flags |= matches!(symbol, Symbol::InitFlag(_));
        if self.symbols.get(&address).is_none_or(|known| rank(known.value) < rank(symbol)) {
            self.symbols.insert(address, Known { value: symbol, user: user.clone() });
        }
    }

    pub fn symbol(&self, address: Address) -> Option<Symbol> {
        self.symbols.get(&address).map(|known| known.value)
    }

    pub fn address_of(&self, symbol: Symbol) -> Option<Address> {
        self.symbols.iter().find(|(_, known)| known.value == symbol).map(|(address, _)| *address)
    }

    /// Whether a JIT may have turned a virtual call of `method` into a direct one, or made a direct call to it so.
    pub fn is_devirtualized(&self, method: MethodHandle) -> bool {
        self.overrides.iter().any(|known| known.declared == method || known.target == method)
    }

    /// Whether a JIT may have put the work of a call to `method` into the caller's code.
    pub fn may_be_inlined(&self, method: MethodHandle) -> bool {
        // For a box, the method that is inlined is not the one that was resolved.
        let is_plain = |class| matches!(self.types.classes.get(&class), Some(Class::Object { .. }));
        let mut overrides = self.overrides.iter().filter(|known| known.declared == method || known.target == method);
        self.inlined.contains(&method)
            || overrides.any(|known| self.inlined.contains(&known.target) || !is_plain(known.class))
    }

    /// Whether the call may come from the inlined IL of an intrinsic, which another JIT need not use.
    pub fn is_called_by_intrinsic(&self, method: MethodHandle) -> bool {
        let mut reached = vec![method];
        for position in 0.. {
            let Some(callee) = reached.get(position) else { break };
            for caller in self.callers.get(callee).into_iter().flatten() {
                if self.inlined.contains(caller) && !reached.contains(caller) {
                    reached.push(*caller);
                }
            }
        }
        reached[1..].iter().any(|caller| self.intrinsics.contains(caller))
    }

    /// Whether an object of exactly this class is an instance of `to`, if the recording settles that.
    pub fn is_instance(&self, class: ClassHandle, to: ClassHandle) -> Option<bool> {
        let mut answers = self.casts.get(&to).into_iter().flatten();
        if self.types.derives_from(class, to) {
            return Some(true);
        }
        answers.find_map(|&(from, succeeds)| match succeeds {
            TypeCompare::MUST if self.types.derives_from(class, from) => Some(true),
            TypeCompare::MUST_NOT if from == class => Some(false),
            _ => None,
        })
    }

    /// Whether a JIT was told that the objects of some class are all instances of this one.
    pub fn is_implied(&self, to: ClassHandle) -> bool {
        self.casts.get(&to).into_iter().flatten().any(|&(from, succeeds)| from != to && succeeds == TypeCompare::MUST)
    }
}
