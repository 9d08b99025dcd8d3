//! The questions that fill a buffer, or a struct that is input and output at once.

use std::ffi::CStr;
use std::ptr::null_mut;

use super::JitInfo;
use crate::types::*;
use crate::unwind;
use crate::vtable::Memory;

/// The size of a `PatchpointInfo`: its header, which has the number of locals at offset 16, and four bytes for each.
pub(crate) fn patchpoint_info_size(header: &[u8; 40]) -> usize {
    header.len() + 4 * u32::from_le_bytes(header.as_chunks().0[4]) as usize
}

/// A method's profile data.
#[derive(Clone, Copy, Debug)]
pub struct Profile<'a> {
    pub schema: &'a [PgoSchema],
    pub data: &'a [u8],
    pub source: PgoSource,
    pub is_dynamic: bool,
}

impl<'a> JitInfo<'a> {
    #[inline]
    pub fn get_jit_flags(self) -> JitFlags {
        let mut flags = JitFlags::default();
        // SAFETY: the size is that of the buffer.
        unsafe { call!(self.get_jit_flags(&raw mut flags, size_of::<JitFlags>() as u32)) };
        flags
    }

    #[inline]
    pub fn resolve_token(
        self,
        context: ContextHandle,
        scope: ModuleHandle,
        token: Token,
        kind: TokenKind,
    ) -> ResolvedToken {
        let mut resolved = ResolvedToken { context, scope, token, kind, ..Default::default() };
        self.resolve_in_place(&mut resolved);
        resolved
    }

    /// [`Self::resolve_token`] of the token's own context, scope, number and kind. Like the other `_in_place` questions,
    /// it saves copying a large answer.
    #[inline]
    pub fn resolve_in_place(self, token: &mut ResolvedToken) {
        // SAFETY: the struct is writable.
        unsafe { call!(self.resolve_token(token)) };
    }

    #[inline]
    pub fn get_call_info_in_place(
        self,
        token: &ResolvedToken,
        constrained: Option<&ResolvedToken>,
        caller: MethodHandle,
        flags: CallInfoFlags,
        info: &mut CallInfo<'a>,
    ) {
        // SAFETY: the struct is writable.
        unsafe { call!(self.get_call_info(token, constrained, caller, flags, info)) }
    }

    #[inline]
    pub fn get_field_info_in_place(
        self,
        token: &ResolvedToken,
        caller: MethodHandle,
        access: AccessFlags,
        info: &mut FieldInfo,
    ) {
        // SAFETY: the struct is writable.
        unsafe { call!(self.get_field_info(token, caller, access, info)) }
    }

    /// Says whether the method has a body.
    #[inline]
    pub fn get_method_info_in_place(
        self,
        method: MethodHandle,
        context: ContextHandle,
        body: &mut MethodInfo<'a>,
    ) -> bool {
        // SAFETY: the struct is writable.
        unsafe { call!(self.get_method_info(method, body, context)) }
    }

    /// Whether code in `method` (null for the one being compiled) must run a class constructor before it uses `field`,
    /// or with no field, before it starts.
    pub fn init_class(self, field: FieldHandle, method: MethodHandle, context: ContextHandle) -> InitClassResult {
        // SAFETY: no pointer is involved.
        unsafe { call!(self.init_class(field, method, context)) }
    }

    /// The method that a virtual call reaches on an object of class `object_class`.
    pub fn resolve_virtual_method(
        self,
        virtual_method: MethodHandle,
        object_class: ClassHandle,
        context: ContextHandle,
        token: Option<&ResolvedToken>,
    ) -> Option<Devirtualization> {
        let mut info =
            DevirtualizationInfo { virtual_method, object_class, context, token, result: Default::default() };
        // SAFETY: the struct is writable.
        unsafe { call!(self.resolve_virtual_method(&raw mut info)) }.then_some(info.result)
    }

    /// A faster constructor for a delegate of `class` that calls `target`; `constructor` itself if there is none.
    pub fn get_delegate_ctor(
        self,
        constructor: MethodHandle,
        class: ClassHandle,
        target: MethodHandle,
        caller: MethodHandle,
    ) -> (MethodHandle, DelegateCtorArgs) {
        let mut args = DelegateCtorArgs { caller, ..Default::default() };
        // SAFETY: the struct is writable.
        (unsafe { call!(self.get_delegate_ctor(constructor, class, target, &raw mut args)) }, args)
    }

    pub fn convert_pinvoke_calli_to_call(self, token: &mut ResolvedToken, must: bool) -> bool {
        // SAFETY: the struct is writable.
        unsafe { call!(self.convert_pinvoke_calli_to_call(token, must)) }
    }

    /// Copies as much of a literal as fits, from character `start`, and returns its length from there.
    pub fn get_string_literal(self, module: ModuleHandle, token: Token, buffer: &mut [u16], start: u32) -> Option<u32> {
        let pointer = if buffer.is_empty() { null_mut() } else { buffer.as_mut_ptr() };
        let capacity = buffer.len().try_into().ok()?;
        let start = start.try_into().ok()?;
        // SAFETY: the capacity is that of the buffer.
        unsafe { call!(self.get_string_literal(module, token, pointer, capacity, start)) }.try_into().ok()
    }

    /// Fills in one entry per eight bytes of the struct or object, and returns how many hold pointers.
    ///
    /// # Panics
    /// If `slots` has too few entries.
    pub fn get_class_gc_layout(self, class: ClassHandle, slots: &mut [GcKind]) -> u32 {
        assert!(slots.len() >= self.gc_slot_count(class), "the buffer is too small for the class's GC layout");
        // SAFETY: the buffer is large enough.
        unsafe { call!(self.get_class_gc_layout(class, slots.as_mut_ptr())) }
    }

    /// How many entries a class's GC layout has.
    pub fn gc_slot_count(self, class: ClassHandle) -> usize {
        let size =
            if self.is_value_class(class) { self.get_class_size(class) } else { self.get_heap_class_size(class) };
        size.div_ceil(8) as usize
    }

    /// Describes a struct and its fields, and returns how many nodes were written.
    pub fn get_type_layout(self, class: ClassHandle, nodes: &mut [LayoutNode]) -> (LayoutResult, usize) {
        let mut count = nodes.len();
        // SAFETY: the count is that of the buffer.
        let result = unsafe { call!(self.get_type_layout(class, nodes.as_mut_ptr(), &raw mut count)) };
        (result, count.min(nodes.len()))
    }

    pub fn check_method_modifier(self, method: MethodHandle, modifier: &CStr, optional: bool) -> bool {
        // SAFETY: the string is terminated.
        unsafe { call!(self.check_method_modifier(method, modifier.as_ptr(), optional)) }
    }

    /// Lists every class that an object of type `base` can have, if the runtime knows them.
    pub fn get_exact_classes(self, base: ClassHandle, classes: &mut [ClassHandle]) -> Option<usize> {
        let capacity = classes.len().try_into().ok()?;
        // SAFETY: the capacity is that of the buffer.
        unsafe { call!(self.get_exact_classes(base, capacity, classes.as_mut_ptr())) }.try_into().ok()
    }

    /// Reads an initialised `static readonly` field. A reference reads as an [`ObjectHandle`].
    pub fn get_static_field_content(
        self,
        field: FieldHandle,
        buffer: &mut [u8],
        offset: i32,
        ignore_movable: bool,
    ) -> bool {
        let Ok(size) = buffer.len().try_into() else { return false };
        // SAFETY: the size is that of the buffer.
        unsafe { call!(self.get_static_field_content(field, buffer.as_mut_ptr(), size, offset, ignore_movable)) }
    }

    pub fn get_object_content(self, object: ObjectHandle, buffer: &mut [u8], offset: i32) -> bool {
        let Ok(size) = buffer.len().try_into() else { return false };
        // SAFETY: the size is that of the buffer.
        unsafe { call!(self.get_object_content(object, buffer.as_mut_ptr(), size, offset)) }
    }

    /// The exact class of the object in a static field, if it can never change; otherwise null.
    pub fn get_static_field_current_class(self, field: FieldHandle) -> ClassHandle {
        // SAFETY: null asks for an answer that is not speculative.
        unsafe { call!(self.get_static_field_current_class(field, null_mut())) }
    }

    pub fn get_pgo_instrumentation_results(self, method: MethodHandle) -> Option<Profile<'a>> {
        let (status, profile) = self.profile_with_status(method);
        (status >= 0).then_some(profile)
    }

    /// An `HRESULT`, and the profile as far as the runtime describes it.
    pub(crate) fn profile_with_status(self, method: MethodHandle) -> (i32, Profile<'a>) {
        let mut schema = Borrowed::default();
        let mut data = Borrowed::default();
        let (mut count, mut source, mut is_dynamic) = Default::default();
        // SAFETY: the outputs are writable, and are null or describe memory that lasts for the compile.
        unsafe {
            let status = call!(self.get_pgo_instrumentation_results(
                method,
                &raw mut schema.0,
                &raw mut count,
                &raw mut data.0,
                &raw mut source,
                &raw mut is_dynamic
            ));
            let schema = schema.slice(count as usize);
            let data = data.slice(schema.iter().map(PgoSchema::end).max().unwrap_or(0));
            (status, Profile { schema, data, source, is_dynamic: is_dynamic.get() })
        }
    }

    /// Allocates counters: sets each entry's offset, and returns the address of the block.
    pub fn alloc_pgo_instrumentation_by_schema(
        self,
        method: MethodHandle,
        schema: &mut [PgoSchema],
    ) -> Option<Address> {
        let count = schema.len().try_into().ok()?;
        let mut data = 0;
        // SAFETY: the count is that of the schema.
        let status = unsafe {
            call!(self.alloc_pgo_instrumentation_by_schema(method, schema.as_mut_ptr(), count, &raw mut data))
        };
        (status >= 0).then_some(data)
    }

    /// For an OSR compile: the IL offset of the entry, and the bytes of the tier-0 frame's `PatchpointInfo`.
    pub fn get_osr_info(self) -> (u32, &'a [u8]) {
        let mut il_offset = 0;
        // SAFETY: the result is null or a `PatchpointInfo`, not necessarily aligned, that lasts for the compile.
        unsafe {
            let info = call!(self.get_osr_info(&raw mut il_offset));
            if info.is_null() {
                return (il_offset, &[]);
            }
            (il_offset, std::slice::from_raw_parts(info, patchpoint_info_size(&*info.cast())))
        }
    }

    /// Runs `body`, and returns `None` if a question threw. A panic passes through.
    pub fn run_with_error_trap<T, F: FnOnce() -> T>(self, body: F) -> Option<T> {
        enum State<T, F> {
            Ready(F),
            Running,
            Done(std::thread::Result<T>),
        }

        unsafe extern "C-unwind" fn run<T, F: FnOnce() -> T>(state: Memory) {
            // SAFETY: the argument is the state below.
            let state = unsafe { &mut *state.cast::<State<T, F>>() };
            if let State::Ready(body) = std::mem::replace(state, State::Running) {
                // The runtime's handler would swallow a panic, which aborts the process.
                *state = State::Done(unwind::catch_panic(body));
            }
        }

        let mut state = State::<T, F>::Ready(body);
        // SAFETY: the callback matches its argument.
        unsafe { call!(self.run_with_error_trap(run::<T, F>, (&raw mut state).cast())) };
        match state {
            State::Done(result) => Some(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            _ => None,
        }
    }
}
