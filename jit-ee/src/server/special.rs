//! The questions that the table cannot describe. Where the JIT brings a buffer, the whole answer is recorded if
//! possible, so that it serves a JIT with a buffer of another size.

use std::ffi::CStr;
use std::ptr::null_mut;

use super::codec::{Blob, Name};
use super::{Server, put};
use crate::Question;
use crate::client::patchpoint_info_size;
use crate::types::*;
use crate::vtable::{Bytes, Text, This};

/// The number of nodes that a type layout is first asked for.
const LAYOUT_CAPACITY: usize = 256;
/// The number of enclosing classes that a method's name is recorded with.
const ENCLOSING_CLASSES: usize = 4;

/// Where the counters of a schema that was not recorded lie. No code that a replay makes is run as it is.
const UNRECORDED_COUNTERS: Address = 0x7C00_0000_0000;

/// Defines slots of the server's vtable. A body may use its raw parameters as the interface describes them.
macro_rules! slots {
    ($($(#[$doc:meta])* fn $name:ident($server:ident $(, $parameter:ident: $ty:ty)* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        pub(super) unsafe extern "C-unwind" fn $name(this: This, $($parameter: $ty),*) $(-> $result)? {
            // SAFETY: this is a server's vtable, and the JIT passes what the interface asks of it.
            unsafe {
                let $server = Server::enter(this);
                $body
            }
        }
    )*};
}
pub(super) use slots;

/// Copies as many of `items` as fit, and returns how many that is.
///
/// # Safety
/// `buffer` must be null or have room for `capacity` items.
unsafe fn fill<T: Copy>(buffer: *mut T, capacity: usize, items: &[T]) -> usize {
    let count = if buffer.is_null() { 0 } else { items.len().min(capacity) };
    if count > 0 {
        // SAFETY: the caller vouches for the room.
        unsafe { buffer.copy_from_nonoverlapping(items.as_ptr(), count) };
    }
    count
}

fn size(count: i32) -> usize {
    count.try_into().unwrap_or(0)
}

macro_rules! printers {
    ($($slot:ident $question:ident $handle:ty;)*) => {slots! {$(
        fn $slot(server, handle: $handle, buffer: *mut u8, capacity: usize, needed: *mut usize) -> usize {
            let Blob(text) = server.answer(Question::$question, handle, |runtime| {
                let mut needed = 0;
                call!(runtime.$slot(handle, null_mut(), 0, &raw mut needed));
                let text = server.arena.alloc_slice_fill_copy(needed, 0);
                let length = call!(runtime.$slot(handle, text.as_mut_ptr(), text.len(), null_mut()));
                Blob(&text[..length])
            });
            put(needed, text.len() + 1);
            let length = fill(buffer, capacity.saturating_sub(1), text);
            fill(buffer.wrapping_add(length), capacity, &[0]);
            length
        }
    )*}};
}

printers! {
    print_class_name printClassName ClassHandle;
    print_method_name printMethodName MethodHandle;
    print_field_name printFieldName FieldHandle;
    print_object_description printObjectDescription ObjectHandle;
}

slots! {
    fn get_class_name_from_metadata(server, class: ClassHandle, output: *mut Text) -> Text {
        let (name, namespace) = server.answer(Question::getClassNameFromMetadata, class, |runtime| {
            let mut namespace = Name::default();
            (Name(call!(runtime.get_class_name_from_metadata(class, &raw mut namespace.0))), namespace)
        });
        put(output, namespace.0);
        name.0
    }

    fn get_class_assembly_name(server, class: ClassHandle) -> Text {
        server.answer(Question::getClassAssemblyName, class, |runtime| Name(call!(runtime.get_class_assembly_name(class)))).0
    }

    /// The namespace is that of the outermost class asked for, so there is an answer for each depth that matters.
    fn get_method_name_from_metadata(
        server, method: MethodHandle, class: *mut Text, namespace: *mut Text, enclosing: *mut Text, capacity: usize,
    ) -> Text {
        let ask = |depth: usize| {
            server.answer(Question::getMethodNameFromMetadata, (method, depth as u32), |runtime| {
                let mut class = Name::default();
                let mut namespace = Name::default();
                let outer = server.arena.alloc_slice_fill_default::<Name>(depth);
                let name = call!(runtime.get_method_name_from_metadata(
                    method, &raw mut class.0, &raw mut namespace.0, outer.as_mut_ptr().cast(), depth
                ));
                (Name(name), class, namespace, &outer[..outer.iter().take_while(|name| !name.0.is_null()).count()])
            })
        };
        let whole = ask(ENCLOSING_CLASSES);
        let fits = whole.3.len() <= capacity && whole.3.len() < ENCLOSING_CLASSES;
        let answer = if fits { whole } else { ask(capacity) };
        put(class, answer.1.0);
        put(namespace, answer.2.0);
        for depth in 0..capacity {
            enclosing.add(depth).write(answer.3.get(depth).copied().unwrap_or_default().0);
        }
        answer.0.0
    }

    fn resolve_token(server, token: *mut ResolvedToken) {
        let token = &mut *token;
        let ResolvedToken { context, scope, token: id, kind, .. } = *token;
        (
            (token.class, token.method, token.field),
            (token.type_spec, token.type_spec_size, token.method_spec, token.method_spec_size),
        ) = server.answer(Question::resolveToken, (context, scope, id, kind), |runtime| {
            let found = runtime.resolve_token(context, scope, id, kind);
            let specs = (found.type_spec, found.type_spec_size, found.method_spec, found.method_spec_size);
            ((found.class, found.method, found.field), specs)
        });
    }

    fn convert_pinvoke_calli_to_call(server, token: *mut ResolvedToken, must: bool) -> bool {
        let mut copy = *token;
        let inputs = (copy.context, copy.scope, copy.token, must);
        let converted = server.answer(Question::convertPInvokeCalliToCall, inputs, |runtime| {
            runtime.convert_pinvoke_calli_to_call(&mut copy, must).then_some(copy)
        });
        converted.map(|converted| *token = converted).is_some()
    }

    /// The runtime does not look at the token when it compiles just in time.
    fn resolve_virtual_method(server, info: *mut DevirtualizationInfo<'_>) -> bool {
        let DevirtualizationInfo { virtual_method, object_class, context, token, .. } = *info;
        let found;
        (found, (*info).result) =
            server.answer(Question::resolveVirtualMethod, (virtual_method, object_class, context), |runtime| {
                let mut own = DevirtualizationInfo { virtual_method, object_class, context, token, result: Default::default() };
                (call!(runtime.resolve_virtual_method(&raw mut own)), own.result)
            });
        found
    }

    /// The answer depends on the method being compiled only if that belongs to the class to be initialised.
    fn init_class(server, field: FieldHandle, method: MethodHandle, context: ContextHandle) -> InitClassResult {
        let class_of = |method| server.answer(Question::getMethodClass, method, |runtime| runtime.get_method_class(method));
        let class = match (field.non_null(), context.as_class()) {
            (Some(field), _) => server.answer(Question::getFieldClass, field, |runtime| runtime.get_field_class(field)),
            (None, Some(class)) => class,
            (None, None) => class_of(context.as_method().unwrap_or(server.root)),
        };
        let root = (method.is_null() || class == class_of(server.root)).then_some(server.root);
        server.answer(Question::initClass, (field, method, context, root), |runtime| runtime.init_class(field, method, context))
    }

    fn get_string_literal(server, module: ModuleHandle, token: Token, buffer: *mut u16, capacity: i32, start: i32) -> i32 {
        let text: Option<&[u16]> = server.answer(Question::getStringLiteral, (module, token), |runtime| {
            let length = runtime.get_string_literal(module, token, &mut [], 0)?;
            let text = server.arena.alloc_slice_fill_copy(length as usize, 0);
            runtime.get_string_literal(module, token, text, 0).map(|_| &*text)
        });
        text.map_or(-1, |text| {
            let rest = text.get(size(start)..).unwrap_or_default();
            fill(buffer, size(capacity), rest);
            rest.len() as i32
        })
    }

    fn get_class_gc_layout(server, class: ClassHandle, output: *mut GcKind) -> u32 {
        let (count, slots): (u32, &[GcKind]) = server.answer(Question::getClassGClayout, class, |runtime| {
            let slots = server.arena.alloc_slice_fill_default(runtime.gc_slot_count(class));
            (runtime.get_class_gc_layout(class, slots), &*slots)
        });
        // The JIT sized its buffer by the class, and a damaged recording must not overrun it.
        let size = if server.answer(Question::isValueClass, class, |runtime| runtime.is_value_class(class)) {
            server.answer(Question::getClassSize, class, |runtime| runtime.get_class_size(class))
        } else {
            server.answer(Question::getHeapClassSize, class, |runtime| runtime.get_heap_class_size(class))
        };
        fill(output, size.div_ceil(8) as usize, slots);
        count
    }

    fn get_type_layout(server, class: ClassHandle, output: *mut LayoutNode, count: *mut usize) -> LayoutResult {
        let ask = |capacity: usize| -> (LayoutResult, &[LayoutNode]) {
            server.answer(Question::getTypeLayout, (class, capacity as u32), |runtime| {
                let mut nodes = vec![LayoutNode::default(); capacity];
                let (result, count) = runtime.get_type_layout(class, &mut nodes);
                let count = if result == LayoutResult::FAILURE { 0 } else { count };
                (result, &*server.arena.alloc_slice_copy(&nodes[..count]))
            })
        };
        let whole = ask(LAYOUT_CAPACITY);
        let (result, nodes) = if whole.0 != LayoutResult::PARTIAL && whole.1.len() <= *count { whole } else { ask(*count) };
        *count = fill(output, *count, nodes);
        result
    }

    fn check_method_modifier(server, method: MethodHandle, modifier: Text, optional: bool) -> bool {
        let modifier = CStr::from_ptr(modifier);
        server.answer(Question::checkMethodModifier, (method, modifier.to_bytes(), optional), |runtime| {
            runtime.check_method_modifier(method, modifier, optional)
        })
    }

    /// A runtime that can load more types never knows them all, whatever the buffer.
    fn get_exact_classes(server, base: ClassHandle, capacity: i32, output: *mut ClassHandle) -> i32 {
        const CAPACITY: usize = 16;
        let classes: Option<&[ClassHandle]> = server.answer(Question::getExactClasses, base, |runtime| {
            let mut classes = [ClassHandle::NULL; CAPACITY];
            let count = runtime.get_exact_classes(base, &mut classes)?;
            Some(&*server.arena.alloc_slice_copy(&classes[..count]))
        });
        match classes {
            Some(classes) if classes.len() <= size(capacity) => fill(output, classes.len(), classes) as i32,
            _ => -1,
        }
    }

    fn get_static_field_content(server, field: FieldHandle, output: *mut u8, length: i32, offset: i32, ignore_movable: bool) -> bool {
        let content = server.answer_shared_if(
            Question::getStaticFieldContent,
            (field, length, offset, ignore_movable),
            |runtime| {
                let content = server.arena.alloc_slice_fill_copy(size(length), 0);
                let is_known = runtime.get_static_field_content(field, content, offset, ignore_movable)
                    && !server.policy_says(|policy| policy.withholds_value(field, content));
                is_known.then_some(Blob(content))
            },
            |content| ignore_movable || !content.is_some_and(may_be_movable),
        );
        content.map(|Blob(content)| fill(output, size(length), content)).is_some()
    }

    fn get_object_content(server, object: ObjectHandle, output: *mut u8, length: i32, offset: i32) -> bool {
        let content = server.answer(Question::getObjectContent, (object, length, offset), |runtime| {
            let content = server.arena.alloc_slice_fill_copy(size(length), 0);
            runtime.get_object_content(object, content, offset).then_some(Blob(content))
        });
        content.map(|Blob(content)| fill(output, size(length), content)).is_some()
    }

    fn get_static_field_current_class(server, field: FieldHandle, output: *mut Bool) -> ClassHandle {
        let may_speculate = !output.is_null();
        let (class, is_speculative) = server.answer(Question::getStaticFieldCurrentClass, (field, may_speculate), |runtime| {
            let mut is_speculative = Bool::default();
            let output = if may_speculate { &raw mut is_speculative } else { null_mut() };
            (call!(runtime.get_static_field_current_class(field, output)), is_speculative)
        });
        put(output, is_speculative);
        class
    }

    fn get_delegate_ctor(
        server, constructor: MethodHandle, class: ClassHandle, target: MethodHandle, args: *mut DelegateCtorArgs,
    ) -> MethodHandle {
        let caller = (*args).caller;
        let faster = server.answer(Question::GetDelegateCtor, (constructor, class, target), |runtime| {
            let (faster, args) = runtime.get_delegate_ctor(constructor, class, target, caller);
            (faster, args.extra)
        });
        (*args).extra = faster.1;
        faster.0
    }

    fn get_boundaries(server, method: MethodHandle, count: *mut u32, output: *mut *mut u32, kinds_output: *mut u32) {
        let (offsets, kinds): (&[u32], u32) = server.answer(Question::getBoundaries, method, |runtime| {
            let mut count = 0;
            let mut offsets = Borrowed::<u32>::default();
            let mut kinds = 0;
            call!(runtime.get_boundaries(method, &raw mut count, (&raw mut offsets).cast(), &raw mut kinds));
            (offsets.slice(count as usize), kinds)
        });
        put(count, offsets.len() as u32);
        put(output, Borrowed::new(offsets).0.cast_mut());
        put(kinds_output, kinds);
    }

    fn get_vars(server, method: MethodHandle, count: *mut u32, output: *mut *mut [u32; 3], extend_output: *mut Bool) {
        let (variables, extend): (&[[u32; 3]], Bool) = server.answer(Question::getVars, method, |runtime| {
            let mut count = 0;
            let mut variables = Borrowed::<[u32; 3]>::default();
            let mut extend = Bool::default();
            call!(runtime.get_vars(method, &raw mut count, (&raw mut variables).cast(), &raw mut extend));
            (variables.slice(count as usize), extend)
        });
        put(count, variables.len() as u32);
        put(output, Borrowed::new(variables).0.cast_mut());
        put(extend_output, extend);
    }

    fn get_osr_info(server, output: *mut u32) -> Bytes {
        let (il_offset, Blob(info)) = server.answer(Question::getOSRInfo, (), |runtime| {
            let (il_offset, info) = runtime.get_osr_info();
            (il_offset, Blob(info))
        });
        if !info.is_empty() && info.first_chunk().map(patchpoint_info_size) != Some(info.len()) {
            server.miss(Question::getOSRInfo, &());
        }
        put(output, il_offset);
        Borrowed::new(info).0
    }

    fn get_pgo_instrumentation_results(
        server, method: MethodHandle, schema: *mut *const PgoSchema, count: *mut u32, data: *mut Bytes,
        source: *mut PgoSource, is_dynamic: *mut Bool,
    ) -> i32 {
        let (status, entries, Blob(bytes), origin) = server.answer(Question::getPgoInstrumentationResults, method, |runtime| {
            let (status, profile) = runtime.profile_with_status(method);
            (status, profile.schema, Blob(profile.data), (profile.source, profile.is_dynamic))
        });
        // The JIT reads the counts in place, so they need their alignment, and all the room that the schema implies.
        if entries.iter().any(|entry| entry.end() > bytes.len()) {
            server.miss(Question::getPgoInstrumentationResults, &());
        }
        let aligned = server.allocate(bytes.len());
        fill(aligned, bytes.len(), bytes);
        put(schema, Borrowed::new(entries).0);
        put(count, entries.len() as u32);
        put(data, if entries.is_empty() { null_mut() } else { aligned });
        put(source, origin.0);
        put(is_dynamic, origin.1.into());
        status
    }

    fn alloc_pgo_instrumentation_by_schema(server, method: MethodHandle, schema: *mut PgoSchema, count: u32, output: *mut Address) -> i32 {
        let wanted = server.arena.alloc_slice_fill_with(count as usize, |index| schema.add(index).read());
        // Counters are memory for the JIT's own use, like its code, so a schema that was not recorded gets some too.
        if server.live().is_none() && !server.has_answer(Question::allocPgoInstrumentationBySchema, (method, &*wanted)) {
            lay_out_counters(std::slice::from_raw_parts_mut(schema, count as usize));
            put(output, UNRECORDED_COUNTERS);
            return 0;
        }
        let (status, data, offsets): (i32, Address, &[u64]) =
            server.answer(Question::allocPgoInstrumentationBySchema, (method, &*wanted), |runtime| {
                let mut data = 0;
                let status = call!(runtime.alloc_pgo_instrumentation_by_schema(method, schema, count, &raw mut data));
                (status, data, &*server.arena.alloc_slice_fill_with(count as usize, |index| (*schema.add(index)).offset))
            });
        for (index, offset) in offsets.iter().enumerate().take(count as usize) {
            (*schema.add(index)).offset = *offset;
        }
        put(output, data);
        status
    }

    fn get_jit_flags(server, output: *mut JitFlags, _size: u32) -> u32 {
        let mut flags = server.answer(Question::getJitFlags, (), |runtime| runtime.get_jit_flags());
        if let Some(change) = server.instruction_sets {
            flags.instruction_sets = change(flags.instruction_sets);
        }
        put(output, flags);
        size_of::<JitFlags>() as u32
    }
}

/// Gives each entry its offset, aligned as its kind asks.
fn lay_out_counters(schema: &mut [PgoSchema]) {
    let mut end = 0usize;
    for entry in schema {
        entry.offset = end.next_multiple_of(entry.kind.alignment()) as u64;
        end = entry.end();
    }
}

fn may_be_movable(Blob(content): Blob) -> bool {
    content.try_into().is_ok_and(|bytes| ObjectHandle(u64::from_le_bytes(bytes)).is_movable())
}
