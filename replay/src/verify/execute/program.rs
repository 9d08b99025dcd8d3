//! What both sides' runs of one method share: what is known, which callees are followed, and made-up addresses.
//!
//! Every decision here holds for both sides. Each change raises [`Program::version`], and two runs are compared only
//! if it stayed the same during both.

use std::rc::Rc;

use anyhow::Result;
use jit_collections::names;
use jit_ee::server::{RecordedCall, Symbol};
use jit_ee::{
    Address, BuiltinClass, CallKind, ClassFlags, ClassHandle, CorInfoType, FieldHandle, LookupSource, MethodFlags,
    MethodHandle, SigInfo,
};
use rustc_hash::FxHashMap;

use crate::target::Target;
use crate::verify::recording::describer::Describer;
use crate::verify::recording::knowledge::Knowledge;
use crate::verify::recording::shapes::{Layout, Signature};
use crate::verify::recording::{Body, Method, Methods};
use crate::verify::sandbox::MADE_UP;

/// A callee that both sides call could as well be opaque, and each is verified in its own turn. So those are followed
/// only this far, which spares compiling half the framework for one method.
const MOST_OPTIONAL_CALLEES: usize = 3;
const DEEPEST_OPTIONAL_CALL: usize = 1;
const MOST_CALLEES: usize = 40;
/// The distance between made-up addresses.
const MADE_UP_ROOM: u64 = 1 << 16;

/// How the framework names intrinsics that are inexact, such as `ReciprocalEstimate`, or that are defined only for some
/// arguments, such as `ShuffleNative`.
const UNSPECIFIED_ENDINGS: [&str; 2] = ["Estimate", "Native"];

/// The intrinsics that define only the first lanes of their result.
const PARTLY_DEFINED: [&str; 4] = ["CreateScalarUnsafe", "ToVector256Unsafe", "ToVector512Unsafe", "AsVector128Unsafe"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dispatch {
    Direct,
    /// Through a vtable, an interface, a delegate or a generic dictionary, to code that is not known.
    Indirect,
}

/// A method that some code has called.
pub struct Callee {
    pub handle: MethodHandle,
    pub dispatch: Dispatch,
    pub name: String,
    /// Nothing if the recording lacks a layout that it needs.
    pub signature: Option<Signature>,
    /// Whether a JIT may do the callee's work without a call, or call another method for it, and not say so.
    pub is_special: bool,
    /// Whether its callers expect results of different classes, as those of shared generic code may.
    pub has_several_result_types: bool,
    user: Rc<Method>,
}

/// What becomes of the direct calls of a method.
enum Policy {
    Follow(Rc<Body>),
    /// Opaque, unless a JIT turns out to inline it.
    Skip,
    /// Opaque, because it has no code or its code could not be run.
    Opaque,
}

/// Something of the runtime's, for which the recording has no address.
#[derive(Clone, PartialEq, Eq)]
pub enum MadeUp {
    /// What these offsets lead to from a class's or a method's handle: a part of a vtable or of a dictionary.
    Table(LookupSource, Vec<u64>),
    Entry(MethodHandle, Dispatch),
    /// The cell of an interface call, from a generic dictionary.
    DispatchCell(MethodHandle),
    TypeObject(ClassHandle),
    /// Static storage that a helper gives for this argument.
    Statics(u64),
    /// The text of a resource.
    Message,
}

pub struct Program<'m, 'c> {
    pub methods: &'m mut Methods<'c>,
    pub knowledge: Knowledge,
    pub version: u32,
    /// The targets of the two sides. Where they differ, `IsSupported` may send each down a path with other calls.
    pub targets: [Option<Target>; 2],
    /// The method under test, and then the callees that have been followed.
    bodies: Vec<Rc<Body>>,
    callees: FxHashMap<(MethodHandle, Dispatch), Rc<Callee>>,
    policies: FxHashMap<MethodHandle, Policy>,
    optional_callees: usize,
    follows_all: bool,
    made_up: Vec<MadeUp>,
    /// The bytes of the literals and other constant data that have been read, by their addresses.
    pub constants: FxHashMap<Address, Rc<[u8]>>,
    /// The name and layout of each static that has been reached.
    pub static_fields: FxHashMap<FieldHandle, Option<(String, Rc<Layout>)>>,
    /// Where each virtual method is in the vtable, and the class that declares it.
    vtable_slots: FxHashMap<MethodHandle, Option<([u64; 2], ClassHandle)>>,
}

impl<'m, 'c> Program<'m, 'c> {
    pub fn new(methods: &'m mut Methods<'c>, root: Rc<Body>, targets: [Option<Target>; 2]) -> Self {
        let mut knowledge = Knowledge::default();
        knowledge.absorb(&root);
        knowledge.add_symbol(root.method.handle.0, Symbol::Method(root.method.handle), &root.method);
        Self {
            methods,
            knowledge,
            version: 0,
            targets,
            bodies: vec![root],
            callees: FxHashMap::default(),
            policies: FxHashMap::default(),
            optional_callees: 0,
            follows_all: false,
            made_up: Vec::new(),
            constants: FxHashMap::default(),
            static_fields: FxHashMap::default(),
            vtable_slots: FxHashMap::default(),
        }
    }

    pub fn root(&self) -> &Rc<Body> {
        &self.bodies[0]
    }

    /// The method in whose context to ask about an address or a handle.
    pub fn user(&self, address: Address) -> Rc<Method> {
        self.knowledge.symbols.get(&address).map_or(&self.root().method, |known| &known.user).clone()
    }

    /// Asks about types in the context of `user`, and keeps the classes that this meets.
    pub fn describe<T>(&mut self, user: &Method, look: impl FnOnce(&mut Describer) -> Option<T>) -> Result<Option<T>> {
        let types = &mut self.knowledge.types;
        let known = types.classes.len();
        let found = self.methods.inspect(user, |info| look(&mut Describer::new(info, types)))?;
        self.version += u32::from(types.classes.len() != known);
        Ok(found.flatten())
    }

    pub fn note_class(&mut self, class: ClassHandle) -> Result<()> {
        if !self.knowledge.types.classes.contains_key(&class) {
            self.describe(&self.user(class.0), |describer| {
                describer.note_class(class, 0);
                Some(())
            })?;
        }
        Ok(())
    }

    pub fn builtin_class(&mut self, id: BuiltinClass) -> Result<ClassHandle> {
        let root = self.root().method.clone();
        let class = self.methods.inspect(&root, |info| info.get_builtin_class(id))?.unwrap_or_default();
        self.note_class(class).map(|()| class)
    }

    pub fn address_of(&mut self, thing: MadeUp) -> Address {
        let index = self.made_up.iter().position(|known| *known == thing).unwrap_or_else(|| {
            self.made_up.push(thing);
            self.made_up.len() - 1
        });
        MADE_UP + index as u64 * MADE_UP_ROOM
    }

    /// The made-up thing that `address` is in, and the offset into it.
    pub fn made_up_at(&self, address: Address) -> Option<(MadeUp, u64)> {
        let offset = address.checked_sub(MADE_UP)?;
        Some((self.made_up.get((offset / MADE_UP_ROOM) as usize)?.clone(), offset % MADE_UP_ROOM))
    }

    /// `user` is a method whose context knows the callee.
    pub fn callee(&mut self, handle: MethodHandle, dispatch: Dispatch, user: Rc<Method>) -> Result<Rc<Callee>> {
        if let Some(callee) = self.callees.get(&(handle, dispatch)) {
            return Ok(callee.clone());
        }
        let calls = self.knowledge.calls.get(&handle).map_or(&[][..], Vec::as_slice);
        let mut result_types = calls.iter().map(|known| known.value.read(|call| call.sig.ret_class));
        let has_several_result_types = result_types.next().is_some_and(|one| result_types.any(|other| other != one));
        // Only a direct call passes a generic context.
        let fits =
            |call: &RecordedCall| call.read(|call| call.kind == CallKind::DIRECT) == (dispatch == Dispatch::Direct);
        let known = calls.iter().find(|known| fits(&known.value));
        let call = known.map(|known| known.value.clone());
        let user = known.map_or(user, |known| known.user.clone());

        let attributes = self.methods.inspect(&user, |info| {
            let class_flags = info.get_class_attribs(info.get_method_class(handle));
            (names::method(info, handle), info.get_method_attribs(handle), class_flags)
        })?;
        let (name, flags, class_flags) = attributes.unwrap_or_default();
        let is_constructor = flags.contains(MethodFlags::CONSTRUCTOR);
        let signature = self.describe(&user, |describer| {
            let declared = describer.ask(|info| info.get_method_sig(handle, ClassHandle::NULL));
            let mut describe = |sig: &SigInfo| describer.signature(handle, sig).filter(|_| !sig.is_vararg());
            let mut signature = match call {
                Some(call) => call.read(|call| describe(&call.sig))?,
                None => describe(&declared?)?,
            };
            signature.has_generic_context &= dispatch == Dispatch::Direct;
            // A string's constructor is a static method that returns the string.
            if is_constructor && class_flags.contains(ClassFlags::VAR_OBJ_SIZE) {
                let class = describer.ask(|info| info.get_method_class(handle))?;
                signature.this = None;
                signature.result = describer.layout(CorInfoType::CLASS, class, 0);
            }
            Some(signature)
        })?;
        let is_special = flags.intersects(MethodFlags::INTRINSIC | MethodFlags::PINVOKE)
            || is_constructor && class_flags.contains(ClassFlags::DELEGATE);
        let callee = Callee { handle, dispatch, name, signature, is_special, has_several_result_types, user };
        Ok(self.callees.entry((handle, dispatch)).or_insert(Rc::new(callee)).clone())
    }

    /// Whether an opaque call could not stand for this one: the other side may have the callee's code in its own.
    fn must_follow(&self, callee: &Callee) -> bool {
        let Knowledge { inlined, never_return, .. } = &self.knowledge;
        let Callee { handle, is_special, signature, .. } = callee;
        *is_special || signature.is_none() || inlined.contains(handle) || never_return.contains(handle)
    }

    /// The code to run for a call from `depth` callees below the method under test. Nothing if the call is opaque.
    pub fn body(&mut self, callee: &Callee, depth: usize) -> Result<Option<Rc<Body>>> {
        let is_needed = self.follows_all || self.must_follow(callee);
        match self.policies.get(&callee.handle) {
            _ if callee.dispatch == Dispatch::Indirect => return Ok(None),
            Some(Policy::Follow(body)) => return Ok(Some(body.clone())),
            Some(Policy::Skip) if is_needed => {}
            Some(Policy::Skip | Policy::Opaque) => return Ok(None),
            None if is_needed || depth < DEEPEST_OPTIONAL_CALL && self.optional_callees < MOST_OPTIONAL_CALLEES => {}
            None => {
                self.policies.insert(callee.handle, Policy::Skip);
                return Ok(None);
            }
        }
        let has_room = self.bodies.len() < MOST_CALLEES;
        let body = if has_room { self.methods.body(&callee.user, &callee.name, callee.handle)? } else { None };
        if let Some(body) = &body {
            self.knowledge.absorb(body);
            self.constants.clear();
            self.bodies.push(body.clone());
            self.optional_callees += usize::from(!is_needed);
            self.version += 1;
        }
        self.policies.insert(callee.handle, body.clone().map_or(Policy::Opaque, Policy::Follow));
        Ok(body)
    }

    /// From now on follows every callee that can be. Gives whether any had been passed over.
    pub fn follow_all(&mut self) -> bool {
        self.follows_all = true;
        self.version += 1;
        self.policies.values().any(|policy| matches!(policy, Policy::Skip))
    }

    /// After a run got stuck inside `callees`, makes the outermost one opaque that can be.
    pub fn abandon(&mut self, callees: &[Rc<Callee>]) {
        if let Some(callee) = callees.iter().find(|callee| !self.must_follow(callee)) {
            self.policies.insert(callee.handle, Policy::Opaque);
            self.version += 1;
        }
    }

    /// The methods that the code calls through this slot of a vtable, each with the class that declares it.
    pub fn methods_in_slot(&mut self, slot: &[u64]) -> Result<Vec<(MethodHandle, ClassHandle)>> {
        let mut methods = Vec::new();
        for (&method, calls) in &self.knowledge.calls {
            if !self.vtable_slots.contains_key(&method) {
                let call = calls.iter().find(|known| known.value.read(|call| call.kind == CallKind::VIRTUAL_VTABLE));
                let Some(call) = call else { continue };
                let place = self.methods.inspect(&call.user, |info| {
                    let (chunk, offset, _) = info.get_method_vtable_offset(method);
                    ([chunk.into(), offset.into()], info.get_method_class(method))
                })?;
                self.vtable_slots.insert(method, place);
            }
            methods.extend(
                self.vtable_slots[&method].filter(|(place, _)| place == slot).map(|(_, class)| (method, class)),
            );
        }
        Ok(methods)
    }

    /// An operation with no single right result that the method, or a callee reached so far, uses.
    pub fn unspecified_operation(&mut self) -> Result<Option<String>> {
        let wanted = |name: &str| UNSPECIFIED_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let Self { bodies, methods, .. } = self;
        bodies.iter().find_map(|body| methods.find_intrinsic(body.method.index, wanted).transpose()).transpose()
    }

    /// Whether the IL, with that of its inlinees and of the callees reached so far, makes a pointer without pinning.
    pub fn takes_unpinned_pointer(&mut self) -> Result<bool> {
        for body in &self.bodies {
            if self.methods.find_intrinsic(body.method.index, |name| name == "AsPointer")?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The method under test and the callees that have been followed.
    pub fn followed(&self) -> impl Iterator<Item = &Method> {
        self.bodies.iter().map(|body| &*body.method)
    }

    /// Whether the method is itself an intrinsic that leaves some lanes of its result undefined.
    pub fn has_undefined_lanes(&mut self) -> Result<bool> {
        let root = self.root().method.clone();
        let found = self.methods.inspect(&root, |info| {
            let name = info.get_method_name_from_metadata(root.handle).name;
            info.is_intrinsic(root.handle) && PARTLY_DEFINED.iter().any(|ending| name.ends_with(ending))
        })?;
        Ok(found.unwrap_or_default())
    }
}
