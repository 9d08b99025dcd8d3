//! An `ICorJitHost` that stands for one whose settings have another encoding.

use std::ffi::CStr;
use std::ptr::{NonNull, null};

use crate::host::{Host, HostVtable};
use crate::interface::{Encoding, Translation};
use crate::vtable::{Memory, Text};

/// A JIT keeps its host for good, so one is never freed.
#[repr(C)]
struct RecodingHost {
    vtable: &'static HostVtable,
    inner: Host,
    inner_encoding: Encoding,
    outer_encoding: Encoding,
}

impl Translation {
    /// What a foreign JIT needs in place of `host`.
    pub(crate) fn host_for_jit(&self, host: Host) -> Host {
        RecodingHost::around(host, Encoding::Utf8, self.settings)
    }

    /// The native view of a foreign runtime's `host`.
    pub(crate) fn host_of_runtime(&self, host: Host) -> Host {
        RecodingHost::around(host, self.settings, Encoding::Utf8)
    }
}

impl Encoding {
    /// With its terminator, and in units that are aligned for either encoding.
    fn encode(self, text: &str) -> Vec<u16> {
        let pair = |bytes: &[u8]| u16::from_ne_bytes([bytes[0], bytes.get(1).copied().unwrap_or(0)]);
        match self {
            Self::Utf8 => text.as_bytes().chunks(2).map(pair).chain([0]).collect(),
            Self::Utf16 => text.encode_utf16().chain([0]).collect(),
        }
    }

    /// # Safety
    /// `text` must be terminated.
    unsafe fn decode(self, text: Text) -> String {
        // SAFETY: the caller vouches for it.
        unsafe {
            let units = (0..).map(|index| text.cast::<u16>().add(index).read_unaligned());
            match self {
                Self::Utf8 => CStr::from_ptr(text).to_string_lossy().into_owned(),
                Self::Utf16 => String::from_utf16_lossy(&Vec::from_iter(units.take_while(|unit| *unit != 0))),
            }
        }
    }
}

impl RecodingHost {
    const VTABLE: HostVtable = HostVtable {
        allocate_memory: Self::allocate_memory,
        free_memory: Self::free_memory,
        get_int_config_value: Self::get_int,
        get_string_config_value: Self::get_string,
        free_string_config_value: Self::free_string,
        allocate_slab: Self::allocate_slab,
        free_slab: Self::free_slab,
    };

    fn around(inner: Host, inner_encoding: Encoding, outer_encoding: Encoding) -> Host {
        if inner_encoding == outer_encoding {
            return inner;
        }
        let host = Box::leak(Box::new(Self { vtable: &Self::VTABLE, inner, inner_encoding, outer_encoding }));
        Host(NonNull::from(host).cast())
    }

    /// # Safety
    /// `host` must be a `RecodingHost`.
    unsafe fn of(host: Host) -> &'static Self {
        // SAFETY: the caller vouches for it.
        unsafe { host.0.cast().as_ref() }
    }

    unsafe extern "C-unwind" fn get_int(host: Host, name: Text, default: i32) -> i32 {
        // SAFETY: this is our vtable, and both forms of the name are terminated.
        unsafe {
            let Self { inner, inner_encoding, outer_encoding, .. } = *Self::of(host);
            let name = inner_encoding.encode(&outer_encoding.decode(name));
            (inner.vtable().get_int_config_value)(inner, name.as_ptr().cast(), default)
        }
    }

    unsafe extern "C-unwind" fn get_string(host: Host, name: Text) -> Text {
        // SAFETY: this is our vtable, names and values are terminated, and the copy has the size that is written to it.
        unsafe {
            let Self { inner, inner_encoding, outer_encoding, .. } = *Self::of(host);
            let name = inner_encoding.encode(&outer_encoding.decode(name));
            let value = (inner.vtable().get_string_config_value)(inner, name.as_ptr().cast());
            if value.is_null() {
                return null();
            }
            let recoded = outer_encoding.encode(&inner_encoding.decode(value));
            (inner.vtable().free_string_config_value)(inner, value);
            let copy = libc::malloc(size_of_val(&*recoded)).cast::<u16>();
            NonNull::new(copy).inspect(|_| copy.copy_from_nonoverlapping(recoded.as_ptr(), recoded.len()));
            copy.cast()
        }
    }

    unsafe extern "C-unwind" fn free_string(_: Host, value: Text) {
        // SAFETY: it is null or came from `get_string`.
        unsafe { libc::free(value.cast_mut().cast()) }
    }
}

forward_memory!(RecodingHost);
