//! `ICorJitHost`: the process-wide source of a JIT's settings and memory.

use std::ffi::CStr;
use std::ptr::NonNull;

use crate::vtable::{Memory, Text};

#[repr(C)]
pub(crate) struct HostVtable {
    pub(crate) allocate_memory: unsafe extern "C-unwind" fn(Host, usize) -> Memory,
    pub(crate) free_memory: unsafe extern "C-unwind" fn(Host, Memory),
    pub(crate) get_int_config_value: unsafe extern "C-unwind" fn(Host, Text, i32) -> i32,
    pub(crate) get_string_config_value: unsafe extern "C-unwind" fn(Host, Text) -> Text,
    pub(crate) free_string_config_value: unsafe extern "C-unwind" fn(Host, Text),
    pub(crate) allocate_slab: unsafe extern "C-unwind" fn(Host, usize, *mut usize) -> Memory,
    pub(crate) free_slab: unsafe extern "C-unwind" fn(Host, Memory, usize),
}

/// The host, as a JIT sees it. Two are equal if they are the same object.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Host(pub(crate) NonNull<&'static HostVtable>);

// SAFETY: a host lives as long as the process, and serves every thread.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

impl Host {
    pub(crate) fn vtable(self) -> &'static HostVtable {
        // SAFETY: the object is alive, and starts with its vtable pointer.
        unsafe { self.0.read() }
    }

    /// The setting `name` (`DOTNET_name` in a runtime), read as hexadecimal.
    pub fn get_int_config_value(self, name: &CStr, default: i32) -> i32 {
        // SAFETY: the name is terminated.
        unsafe { (self.vtable().get_int_config_value)(self, name.as_ptr(), default) }
    }

    /// The setting `name` (`DOTNET_name` in a runtime).
    pub fn get_string_config_value(self, name: &CStr) -> Option<String> {
        // SAFETY: the name is terminated, and the value is null or a terminated string that we must give back.
        unsafe {
            let text = (self.vtable().get_string_config_value)(self, name.as_ptr());
            let value = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())?;
            (self.vtable().free_string_config_value)(self, text);
            Some(value)
        }
    }
}
