//! `ICorJitCompiler`, from both sides: exporting a JIT written in Rust, and calling any JIT.

use std::ptr::NonNull;

use crate::interface::{Guid, Translation};
use crate::vtable::This;
use crate::{Address, Host, Interface, JitInfo, JitResult, MethodInfo};

/// The native version of the interface, 7a8cbc56-9e19-4321-80b9-a0d2c578c945, as it lies in memory.
pub const INTERFACE_GUID: Guid =
    [0x56, 0xbc, 0x8c, 0x7a, 0x19, 0x9e, 0x21, 0x43, 0x80, 0xb9, 0xa0, 0xd2, 0xc5, 0x78, 0xc9, 0x45];

/// Tells the JIT to get the flags from `getJitFlags`.
const ASK_FOR_FLAGS: u32 = u32::MAX;
const UNIX: i32 = 1;

/// Where a method's code starts, and how long it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompiledCode {
    pub entry: Address,
    pub size: u32,
}

/// A JIT written in Rust. [`export_jit!`](crate::export_jit) makes a library of it.
pub trait Jit {
    /// The version that the runtime speaks, if it need not be the native one. The other functions see no difference.
    fn interface() -> Option<&'static Interface> {
        None
    }

    /// Called before any compile, and again to change the settings.
    fn startup(host: Host);

    /// Called on many threads, and again on the same thread from within a question. A panic must not leave it: catch
    /// it with [`catch_panic`](crate::unwind::catch_panic), which lets the runtime's exceptions pass.
    fn compile<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>) -> Result<CompiledCode, JitResult>;

    /// Called when the runtime shuts down in good order.
    fn shutdown() {}
}

#[repr(C)]
struct CompilerVtable {
    compile_method:
        unsafe extern "C-unwind" fn(CompilerObject, This, *mut u8, u32, *mut Address, *mut u32) -> JitResult,
    process_shutdown_work: unsafe extern "C-unwind" fn(CompilerObject, *mut u8),
    get_version_identifier: unsafe extern "C-unwind" fn(CompilerObject, *mut Guid),
    set_target_os: unsafe extern "C-unwind" fn(CompilerObject, i32),
}

/// What a JIT's `getJit` returns.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct CompilerObject(NonNull<&'static CompilerVtable>);

// SAFETY: a JIT is never unloaded, and serves every thread.
unsafe impl Send for CompilerObject {}
// SAFETY: as above.
unsafe impl Sync for CompilerObject {}

impl CompilerObject {
    fn vtable(self) -> &'static CompilerVtable {
        // SAFETY: the object is alive, and starts with its vtable pointer.
        unsafe { self.0.read() }
    }

    pub(crate) fn interface_guid(self) -> Guid {
        // Aligned as a GUID is.
        let mut guid = 0u128;
        // SAFETY: the output is writable. This slot has not moved between versions.
        unsafe { (self.vtable().get_version_identifier)(self, (&raw mut guid).cast()) };
        guid.to_ne_bytes()
    }
}

/// A started JIT of any known version.
#[derive(Clone, Copy)]
pub struct Compiler {
    object: CompilerObject,
    interface: &'static Interface,
}

impl Compiler {
    /// `interface` must be the object's.
    pub(crate) fn new(object: CompilerObject, interface: &'static Interface) -> Self {
        // SAFETY: no pointer is involved.
        unsafe { (object.vtable().set_target_os)(object, UNIX) };
        Self { object, interface }
    }

    /// It can compile only for a runtime, or from a recording, of this version.
    pub fn interface(self) -> &'static Interface {
        self.interface
    }

    /// Lets the JIT finish its logs.
    pub fn shutdown(self) {
        // SAFETY: a JIT does not use the argument.
        unsafe { (self.object.vtable().process_shutdown_work)(self.object, std::ptr::null_mut()) }
    }

    pub fn compile<'a>(self, info: JitInfo<'a>, method: &MethodInfo<'a>) -> Result<CompiledCode, JitResult> {
        let mut code = CompiledCode::default();
        let slot = self.object.vtable().compile_method;
        // SAFETY: both are in the JIT's version, and the pointers are writable.
        let mut compile = |info, method| unsafe {
            slot(self.object, info, method, ASK_FOR_FLAGS, &raw mut code.entry, &raw mut code.size)
        };
        let result = match self.interface.translation() {
            Some(translation) => translation.for_jit(info, method, compile),
            None => compile(info.this, std::ptr::from_mut(&mut { *method }).cast()),
        };
        if result == JitResult::OK { Ok(code) } else { Err(result) }
    }
}

/// The C++ object that stands for the JIT `J`.
pub struct Exported<J>(J);

impl<J: Jit> Exported<J> {
    const OBJECT: &'static &'static CompilerVtable = &&CompilerVtable {
        compile_method: Self::compile_method,
        process_shutdown_work: Self::process_shutdown_work,
        get_version_identifier: Self::get_version_identifier,
        set_target_os: Self::set_target_os,
    };

    pub fn startup(host: Host) {
        J::startup(Self::translation().map_or(host, |translation| translation.host_of_runtime(host)));
    }

    pub fn compiler() -> CompilerObject {
        CompilerObject(NonNull::from(Self::OBJECT))
    }

    #[inline]
    fn translation() -> Option<&'static Translation> {
        J::interface()?.translation()
    }

    unsafe extern "C-unwind" fn compile_method(
        _: CompilerObject,
        info: This,
        method: *mut u8,
        _: u32,
        entry: *mut Address,
        size: *mut u32,
    ) -> JitResult {
        // SAFETY: the caller passes a runtime and a method of our version, and two outputs.
        unsafe {
            let compiled = match Self::translation() {
                Some(translation) => translation.with_runtime(info, method, J::compile),
                None => J::compile(JitInfo::new(info), &*method.cast()),
            };
            match compiled {
                Ok(code) => {
                    (*entry, *size) = (code.entry, code.size);
                    JitResult::OK
                }
                Err(failure) => failure,
            }
        }
    }

    extern "C-unwind" fn process_shutdown_work(_: CompilerObject, _: *mut u8) {
        J::shutdown();
    }

    unsafe extern "C-unwind" fn get_version_identifier(_: CompilerObject, guid: *mut Guid) {
        // SAFETY: the caller passes an output.
        unsafe { guid.write(J::interface().map_or(INTERFACE_GUID, Interface::guid)) }
    }

    extern "C-unwind" fn set_target_os(_: CompilerObject, _: i32) {}
}

/// Exports `jitStartup` and `getJit` for a type that implements [`Jit`].
#[macro_export]
macro_rules! export_jit {
    ($jit:ty) => {
        #[unsafe(export_name = "jitStartup")]
        extern "C-unwind" fn jit_startup(host: $crate::Host) {
            $crate::Exported::<$jit>::startup(host);
        }

        #[unsafe(export_name = "getJit")]
        extern "C-unwind" fn get_jit() -> $crate::CompilerObject {
            $crate::Exported::<$jit>::compiler()
        }
    };
}
