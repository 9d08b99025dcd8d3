//! `ICorJitCompiler`, from both sides: exporting a JIT written in Rust, and calling any JIT.

use std::ptr::NonNull;

use crate::{Address, Host, JitInfo, JitResult, MethodInfo};

/// The version of the interface, 7a8cbc56-9e19-4321-80b9-a0d2c578c945, as it lies in memory.
pub const INTERFACE_GUID: [u8; 16] =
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
    compile_method: for<'a> unsafe extern "C-unwind" fn(
        Compiler,
        JitInfo<'a>,
        *mut MethodInfo<'a>,
        u32,
        *mut Address,
        *mut u32,
    ) -> JitResult,
    process_shutdown_work: unsafe extern "C-unwind" fn(Compiler, *mut u8),
    get_version_identifier: unsafe extern "C-unwind" fn(Compiler, *mut [u8; 16]),
    set_target_os: unsafe extern "C-unwind" fn(Compiler, i32),
}

/// Any JIT, as its `getJit` returned it.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Compiler(NonNull<&'static CompilerVtable>);

// SAFETY: a JIT is never unloaded, and serves every thread.
unsafe impl Send for Compiler {}
// SAFETY: as above.
unsafe impl Sync for Compiler {}

impl Compiler {
    fn vtable(self) -> &'static CompilerVtable {
        // SAFETY: the object is alive, and starts with its vtable pointer.
        unsafe { self.0.read() }
    }

    pub fn interface_guid(self) -> [u8; 16] {
        // Aligned as a GUID is.
        let mut guid = 0u128;
        // SAFETY: the output is writable. This slot has not moved between versions.
        unsafe { (self.vtable().get_version_identifier)(self, (&raw mut guid).cast()) };
        guid.to_ne_bytes()
    }

    /// Must precede the first compile.
    pub fn target_unix(self) {
        // SAFETY: no pointer is involved.
        unsafe { (self.vtable().set_target_os)(self, UNIX) }
    }

    /// Lets the JIT finish its logs.
    pub fn shutdown(self) {
        // SAFETY: a JIT does not use the argument.
        unsafe { (self.vtable().process_shutdown_work)(self, std::ptr::null_mut()) }
    }

    pub fn compile<'a>(self, info: JitInfo<'a>, method: &MethodInfo<'a>) -> Result<CompiledCode, JitResult> {
        let mut method = *method;
        let mut code = CompiledCode::default();
        let compile = self.vtable().compile_method;
        // SAFETY: the pointers are writable.
        match unsafe { compile(self, info, &raw mut method, ASK_FOR_FLAGS, &raw mut code.entry, &raw mut code.size) } {
            JitResult::OK => Ok(code),
            failure => Err(failure),
        }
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

    pub fn compiler() -> Compiler {
        Compiler(NonNull::from(Self::OBJECT))
    }

    unsafe extern "C-unwind" fn compile_method<'a>(
        _: Compiler,
        info: JitInfo<'a>,
        method: *mut MethodInfo<'a>,
        _: u32,
        entry: *mut Address,
        size: *mut u32,
    ) -> JitResult {
        // SAFETY: the caller passes a method and two outputs.
        unsafe {
            match J::compile(info, &*method) {
                Ok(code) => {
                    (*entry, *size) = (code.entry, code.size);
                    JitResult::OK
                }
                Err(failure) => failure,
            }
        }
    }

    extern "C-unwind" fn process_shutdown_work(_: Compiler, _: *mut u8) {
        J::shutdown();
    }

    unsafe extern "C-unwind" fn get_version_identifier(_: Compiler, guid: *mut [u8; 16]) {
        // SAFETY: the caller passes an output.
        unsafe { guid.write(INTERFACE_GUID) }
    }

    extern "C-unwind" fn set_target_os(_: Compiler, _: i32) {}
}

/// Exports `jitStartup` and `getJit` for a type that implements [`Jit`].
#[macro_export]
macro_rules! export_jit {
    ($jit:ty) => {
        #[unsafe(export_name = "jitStartup")]
        extern "C-unwind" fn jit_startup(host: $crate::Host) {
            <$jit as $crate::Jit>::startup(host);
        }

        #[unsafe(export_name = "getJit")]
        extern "C-unwind" fn get_jit() -> $crate::Compiler {
            $crate::Exported::<$jit>::compiler()
        }
    };
}
