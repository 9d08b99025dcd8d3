//! `ICorJitHost`: the process-wide source of a JIT's settings and memory.

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::Mutex;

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

/// A host that passes everything on to another, and notes the settings that were not at their defaults.
#[repr(C)]
pub struct WatchedHost {
    vtable: &'static HostVtable,
    inner: Host,
    settings: Mutex<Vec<(String, String)>>,
}

impl WatchedHost {
    const VTABLE: HostVtable = HostVtable {
        allocate_memory: Self::allocate_memory,
        free_memory: Self::free_memory,
        get_int_config_value: Self::get_int,
        get_string_config_value: Self::get_string,
        free_string_config_value: Self::free_string_config_value,
        allocate_slab: Self::allocate_slab,
        free_slab: Self::free_slab,
    };

    pub fn new(inner: Host) -> &'static Self {
        Box::leak(Box::new(Self { vtable: &Self::VTABLE, inner, settings: Mutex::default() }))
    }

    pub fn host(&'static self) -> Host {
        Host(NonNull::from(self).cast())
    }

    /// The names and values seen so far. Integers are hexadecimal.
    pub fn settings(&self) -> Vec<(String, String)> {
        self.settings.lock().map(|settings| settings.clone()).unwrap_or_default()
    }

    /// # Safety
    /// `host` must be a `WatchedHost`.
    unsafe fn of(host: Host) -> &'static Self {
        // SAFETY: the caller vouches for it.
        unsafe { host.0.cast().as_ref() }
    }

    fn note(&self, name: &CStr, value: String) {
        if let Ok(mut settings) = self.settings.lock() {
            settings.push((name.to_string_lossy().into_owned(), value));
        }
    }

    unsafe extern "C-unwind" fn get_int(host: Host, name: Text, default: i32) -> i32 {
        // SAFETY: this is our vtable, and the name is terminated.
        let (this, name) = unsafe { (Self::of(host), CStr::from_ptr(name)) };
        let value = this.inner.get_int_config_value(name, default);
        if value != default {
            this.note(name, format!("{value:x}"));
        }
        value
    }

    unsafe extern "C-unwind" fn get_string(host: Host, name: Text) -> Text {
        // SAFETY: this is our vtable, the name is terminated, and so is a value.
        unsafe {
            let this = Self::of(host);
            let value = (this.inner.vtable().get_string_config_value)(this.inner, name);
            if !value.is_null() {
                this.note(CStr::from_ptr(name), CStr::from_ptr(value).to_string_lossy().into_owned());
            }
            value
        }
    }
}

/// Gives a host that wraps another, and has a function `of` and a field `inner`, the slots that deal in memory.
macro_rules! forward_memory {
    ($host:ty) => {
        forward_memory! {
            $host:
            allocate_memory(size: usize) -> Memory;
            free_memory(memory: Memory);
            allocate_slab(size: usize, actual: *mut usize) -> Memory;
            free_slab(slab: Memory, size: usize);
        }
    };
    ($host:ty: $($slot:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        impl $host {$(
            unsafe extern "C-unwind" fn $slot(host: Host, $($argument: $ty),*) $(-> $result)? {
                // SAFETY: this is our vtable, and the inner host takes the same arguments.
                unsafe {
                    let inner = Self::of(host).inner;
                    (inner.vtable().$slot)(inner, $($argument),*)
                }
            }
        )*}
    };
}

forward_memory!(WatchedHost);
forward_memory!(WatchedHost: free_string_config_value(value: Text););
