//! The type system, as far as code reads it: method tables, virtual calls, generic dictionaries and casts.
//!
//! An object's class is exactly the one that its input names, even if that is abstract or an interface. In shared
//! generic code, every type argument is `System.__Canon` itself.

use jit_ee::server::Symbol;
use jit_ee::{Address, ClassFlags, ClassHandle, LookupSource, MethodFlags, MethodHandle, RuntimeLookup};

use super::program::{Dispatch, MadeUp};
use super::{Step, Thread};
use crate::verify::Reason;
use crate::verify::recording::knowledge::{Known, Lookup};
use crate::verify::recording::shapes::{Class, Kind, Leaf};

/// Offsets in a method table.
const FLAGS: u64 = 0;
const PARENT: u64 = 0x10;
const DICTIONARIES: u64 = 0x30;
/// An array has no dictionaries.
const ELEMENT_CLASS: u64 = DICTIONARIES;
const VTABLE: std::ops::Range<u64> = 0x40..0x400;
/// In the flags of a string or an array, whose low half is the size of an element.
const HAS_ELEMENTS: u64 = 0x8000_0000;
const CONTAINS_REFERENCES: u64 = 0x0100_0000;
/// The size that every dictionary claims, so that it has room for any slot.
const DICTIONARY_SIZE: u64 = 1 << 20;

impl Thread<'_, '_, '_> {
    pub(super) fn class_of(&mut self, object: Address) -> Step<ClassHandle> {
        self.read_word(object).map(ClassHandle)
    }

    pub(super) fn method_table_word(&mut self, class: ClassHandle, offset: u64) -> Step<u64> {
        if let (ELEMENT_CLASS, Some(Class::Array(element))) = (offset, self.program.knowledge.types.classes.get(&class))
            && let [Leaf { kind: Kind::Object(element_class), .. }] = element.leaves[..]
            && !element.is_struct
        {
            return Ok(element_class.0);
        }
        if offset == DICTIONARIES || VTABLE.contains(&offset) {
            return Ok(self.program.address_of(MadeUp::Table(LookupSource::CLASS_PARAM, vec![offset])));
        }
        self.program.note_class(class)?;
        self.note_guess(Reason::TypeSystem);
        match (offset, self.program.knowledge.types.classes.get(&class)) {
            (FLAGS, Some(Class::String)) => Ok(HAS_ELEMENTS | size_of::<u16>() as u64),
            (FLAGS, Some(Class::Array(element))) => {
                let has_references = element.leaves.iter().any(|leaf| leaf.kind.is_address());
                Ok(HAS_ELEMENTS | element.size as u64 | if has_references { CONTAINS_REFERENCES } else { 0 })
            }
            (FLAGS, Some(_)) => Ok(0),
            (PARENT, Some(Class::Object { ancestry, .. })) => Ok(ancestry.get(1).map_or(0, |parent| parent.0)),
            _ => Err(Reason::TypeSystem.into()),
        }
    }

    /// The word at `offset` in the table that `path` leads to, from a class's handle or a method's.
    pub(super) fn table_word(&mut self, source: LookupSource, mut path: Vec<u64>, offset: u64) -> Step<u64> {
        path.push(offset);
        let is_method = |source| source == LookupSource::METHOD_PARAM;
        if !is_method(source) && VTABLE.contains(&path[0]) {
            return Ok(self.program.address_of(MadeUp::Table(source, path)));
        }
        // The lookups that the code may be making. Each is the result, or nothing for the check of the size.
        let mut matches: Vec<(&Known<Lookup>, Option<Symbol>)> = Vec::new();
        let mut leads_further = false;
        let lookups = self.program.knowledge.lookups.iter();
        for known in lookups.filter(|known| is_method(known.value.source) == is_method(source)) {
            let Lookup { walk, result, .. } = &known.value;
            let Some(offsets @ [tables @ .., _]) = walk.offsets.get(..walk.indirections.into()) else { continue };
            let checks_size = walk.size_offset != RuntimeLookup::NO_SIZE_CHECK && u64::from(walk.size_offset) == offset;
            if offsets == path {
                matches.push((known, Some(*result)));
            } else if checks_size && *tables == path[..path.len() - 1] {
                matches.push((known, None));
            }
            leads_further |= tables.starts_with(&path);
        }
        let Some(&(_, first)) = matches.first() else {
            let table = leads_further.then(|| self.program.address_of(MadeUp::Table(source, path)));
            return Ok(table.ok_or(Reason::TypeSystem)?);
        };
        if matches.iter().all(|(_, result)| *result == first) {
            return Ok(first.map_or(DICTIONARY_SIZE, |result| self.looked_up(result)));
        } else if matches.iter().all(|(known, _)| known.value.walk.test_for_null.get()) {
            // An empty slot sends the code to the helper, and the helper's argument says which lookup this is.
            return Ok(0);
        }
        let running = self.callees.last().map_or(self.program.root().method.handle, |callee| callee.handle);
        let is_required = |known: &Known<Lookup>| !known.value.walk.test_for_null.get();
        let likeliest = matches.iter().max_by_key(|(known, _)| (known.user.handle == running, is_required(known)));
        let result = likeliest.and_then(|(_, result)| *result);
        self.note_guess(Reason::TypeSystem);
        Ok(result.map_or(DICTIONARY_SIZE, |result| self.looked_up(result)))
    }

    /// What the helper finds for a slot that was empty.
    pub(super) fn look_up(&mut self, signature: Address) -> Step<u64> {
        let lookup = self.program.knowledge.lookups.iter().find(|known| known.value.walk.signature == signature);
        Ok(self.looked_up(lookup.ok_or(Reason::TypeSystem)?.value.result))
    }

    fn looked_up(&mut self, result: Symbol) -> u64 {
        // The other side may have inlined this callee, with the exact types in place of the shared ones.
        if !self.callees.is_empty() {
            self.note_guess(Reason::TypeSystem);
        }
        match result {
            Symbol::Class(class) => class.0,
            Symbol::Method(method) => method.0,
            Symbol::Field(field) => field.0,
            Symbol::Entry(method) => self.program.address_of(MadeUp::Entry(method, Dispatch::Indirect)),
            Symbol::DispatchCell(method) => self.program.address_of(MadeUp::DispatchCell(method)),
            _ => 0,
        }
    }

    /// The method that a virtual call reaches, if a JIT has asked that for the class of `this`.
    pub(super) fn resolve_virtual(&mut self, declared: MethodHandle) -> Step<(MethodHandle, Dispatch)> {
        let class = self.class_of(self.argument(0))?;
        let knowledge = &self.program.knowledge;
        // The methods of boxes and arrays are entered through stubs.
        let is_plain = matches!(knowledge.types.classes.get(&class), Some(Class::Object { .. } | Class::String));
        let known = knowledge.overrides.iter().find(|known| known.declared == declared && known.class == class);
        Ok(known.filter(|_| is_plain).map_or((declared, Dispatch::Indirect), |known| (known.target, Dispatch::Direct)))
    }

    pub(super) fn resolve_vtable_slot(&mut self, slot: &[u64]) -> Step<(MethodHandle, Dispatch)> {
        let class = self.class_of(self.argument(0))?;
        let mut methods = self.program.methods_in_slot(slot)?;
        let knowledge = &self.program.knowledge;
        let is_inherited = |&(_, declarer): &(_, ClassHandle)| knowledge.types.derives_from(class, declarer);
        let is_certain = methods.len() == 1 || methods.iter().any(is_inherited);
        if methods.iter().any(is_inherited) {
            methods.retain(is_inherited);
        }
        // Those that are left override each other, so any of them names the slot.
        let devirtualized = methods.iter().find(|(method, _)| knowledge.is_devirtualized(*method));
        let &(method, _) = devirtualized.or(methods.first()).ok_or(Reason::TypeSystem)?;
        if !is_certain {
            self.note_guess(Reason::TypeSystem);
        }
        self.resolve_virtual(method)
    }

    /// The `Invoke` method of the delegate that is being called.
    pub(super) fn resolve_delegate(&mut self) -> Step<MethodHandle> {
        let class = self.class_of(self.argument(0))?;
        let calls = self.program.knowledge.calls.values().flatten();
        let invocations: Vec<_> = calls
            .map(|known| known.value.read(|call| (call.method, call.method_flags, call.context.as_class())))
            .filter(|(_, flags, _)| flags.contains(MethodFlags::DELEGATE_INVOKE))
            .collect();
        let only = invocations.first().filter(|first| invocations.iter().all(|other| other.0 == first.0));
        let invocation = invocations.iter().find(|(_, _, context)| *context == Some(class)).or(only);
        Ok(invocation.ok_or(Reason::IndirectCall)?.0)
    }

    /// Whether a cast succeeds. The recording does not list a class's interfaces, so the input says whether all
    /// such casts succeed or none does.
    pub(super) fn is_instance(&mut self, object: Address, target: ClassHandle) -> Step<bool> {
        let class = self.class_of(object)?;
        self.program.note_class(target)?;
        let knowledge = &self.program.knowledge;
        let types = &knowledge.types;
        let heap = &self.collector.heap;
        // An input may stand for an object of some subclass, unless a JIT can know its exact class.
        let is_input =
            heap.find(self.collector.canonical(object)).is_some_and(|(index, _)| heap.blocks[index].path.is_some());
        let is_open = is_input
            && matches!(types.classes.get(&class), Some(Class::Object { flags, .. }) if !flags.contains(ClassFlags::FINAL))
            && !knowledge
                .overrides
                .iter()
                .any(|known| known.class == class && knowledge.inlined.contains(&known.target));
        let is_interface = types.flags(target).contains(ClassFlags::INTERFACE);
        match knowledge.is_instance(class, target) {
            Some(false) if is_open && is_interface => {}
            Some(answer) => return Ok(answer),
            None => {}
        }
        let succeeds = is_interface && self.chooser.flag("casts to interfaces succeed");
        if !succeeds && knowledge.is_implied(target) {
            self.note_guess(Reason::TypeSystem);
        }
        Ok(succeeds)
    }

    /// The `RuntimeType` of a class.
    pub(super) fn type_object_of(&mut self, class: ClassHandle) -> Address {
        let recorded = self.program.knowledge.address_of(Symbol::TypeObject(class));
        recorded.unwrap_or_else(|| self.program.address_of(MadeUp::TypeObject(class)))
    }
}
