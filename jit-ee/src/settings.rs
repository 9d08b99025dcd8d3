//! The host that a JIT gets when no runtime is present.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::ptr::{NonNull, null, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::host::{Host, HostVtable};
use crate::vtable::{Memory, Text};

/// A host with fixed settings. A JIT keeps its host for good, so one is never freed.
#[repr(C)]
pub struct SettingsHost {
    vtable: &'static HostVtable,
    settings: Vec<(String, CString)>,
    reads: Mutex<Reads>,
}

#[derive(Default)]
struct Reads {
    names: BTreeSet<String>,
    not_integers: BTreeSet<String>,
}

impl SettingsHost {
    const VTABLE: HostVtable = HostVtable {
        allocate_memory,
        free_memory,
        get_int_config_value: get_int,
        get_string_config_value: get_string,
        free_string_config_value: free_string,
        allocate_slab,
        free_slab,
    };

    /// A later setting beats an earlier one of the same name. Integers are hexadecimal.
    pub fn new(settings: impl IntoIterator<Item = (String, String)>) -> &'static Self {
        let settings = settings.into_iter().filter_map(|(name, value)| Some((name, CString::new(value).ok()?)));
        Box::leak(Box::new(Self { vtable: &Self::VTABLE, settings: settings.collect(), reads: Mutex::default() }))
    }

    pub fn host(&'static self) -> Host {
        Host(NonNull::from(self).cast())
    }

    /// Every name that the JIT has asked for, set or not.
    pub fn names_read(&self) -> BTreeSet<String> {
        lock(&self.reads).names.clone()
    }

    /// The settings that the JIT wanted as integers but that are none, so that it got its default.
    pub fn not_integers(&self) -> BTreeSet<String> {
        lock(&self.reads).not_integers.clone()
    }

    /// The size of all the slabs that JITs have been given since the last call.
    pub fn take_slab_bytes() -> usize {
        std::mem::take(&mut lock(&SLABS).handed_out)
    }

    /// Zeroes what earlier compiles left in their slabs.
    pub fn wipe_slabs() {
        let mut slabs = lock(&SLABS);
        if slabs.outstanding == 0 && slabs.written > 0 {
            // SAFETY: this much of the region is mapped, and no slab is in use.
            unsafe { (slabs.base as *mut u8).write_bytes(0, std::mem::take(&mut slabs.written)) };
        }
    }

    /// # Safety
    /// `host` must be a `SettingsHost`, and `name` terminated.
    unsafe fn read(host: Host, name: Text) -> Option<(&'static Self, &'static (String, CString))> {
        // SAFETY: the caller vouches for both.
        let (this, name) = unsafe { (host.0.cast::<Self>().as_ref(), CStr::from_ptr(name).to_string_lossy()) };
        lock(&this.reads).names.insert(name.to_string());
        Some((this, this.settings.iter().rfind(|setting| setting.0 == name)?))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C-unwind" fn get_int(host: Host, name: Text, default: i32) -> i32 {
    // SAFETY: this is our vtable, and the name is terminated.
    let Some((this, (name, value))) = (unsafe { SettingsHost::read(host, name) }) else { return default };
    let text = value.to_string_lossy().to_lowercase();
    u32::from_str_radix(text.strip_prefix("0x").unwrap_or(&text), 16).map(u32::cast_signed).unwrap_or_else(|_| {
        lock(&this.reads).not_integers.insert(name.clone());
        default
    })
}

unsafe extern "C-unwind" fn get_string(host: Host, name: Text) -> Text {
    // SAFETY: this is our vtable, and the name is terminated.
    unsafe { SettingsHost::read(host, name) }.map_or(null(), |(_, (_, value))| value.as_ptr())
}

extern "C-unwind" fn free_string(_: Host, _: Text) {}

extern "C-unwind" fn allocate_memory(_: Host, size: usize) -> Memory {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size).cast() }
}

unsafe extern "C-unwind" fn free_memory(_: Host, memory: Memory) {
    // SAFETY: it came from `allocate_memory`.
    unsafe { libc::free(memory.cast()) }
}

/// A region that slabs are cut from, starting afresh once all are given back. RyuJIT hashes its own pointers, so its
/// instruction count repeats only if every compile gets the same addresses.
struct Slabs {
    base: usize,
    used: usize,
    /// How much of the region may not be zero.
    written: usize,
    outstanding: usize,
    handed_out: usize,
}

static SLABS: Mutex<Slabs> = Mutex::new(Slabs { base: 0, used: 0, written: 0, outstanding: 0, handed_out: 0 });

const REGION_ADDRESS: usize = 0x8_0000_0000;
const REGION_SIZE: usize = 256 << 20;
/// Pages past this go back to the system after a compile, so that one huge method does not stay resident.
const KEPT_SIZE: usize = 16 << 20;
const PAGE_SIZE: usize = 4096;

unsafe extern "C-unwind" fn allocate_slab(host: Host, size: usize, actual: *mut usize) -> Memory {
    let size = size.next_multiple_of(PAGE_SIZE);
    // SAFETY: the caller passes an output.
    unsafe { actual.write(size) };
    let mut slabs = lock(&SLABS);
    slabs.handed_out += size;
    if slabs.base == 0 {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the address is only a hint, so nothing is replaced.
        match unsafe { libc::mmap(REGION_ADDRESS as _, REGION_SIZE, access, kind, -1, 0) } {
            libc::MAP_FAILED => return null_mut(),
            region => slabs.base = region as usize,
        }
    }
    if size > REGION_SIZE - slabs.used {
        return allocate_memory(host, size);
    }
    slabs.outstanding += 1;
    slabs.used += size;
    (slabs.base + slabs.used - size) as Memory
}

unsafe extern "C-unwind" fn free_slab(host: Host, slab: Memory, _: usize) {
    let mut slabs = lock(&SLABS);
    if !(slabs.base..slabs.base + REGION_SIZE).contains(&(slab as usize)) {
        // SAFETY: a slab outside the region came from `allocate_memory`.
        return unsafe { free_memory(host, slab) };
    }
    slabs.outstanding -= 1;
    if slabs.outstanding == 0 {
        let used = std::mem::take(&mut slabs.used);
        slabs.written = slabs.written.max(used.min(KEPT_SIZE));
        if used > KEPT_SIZE {
            // SAFETY: no slab is in use.
            unsafe { libc::madvise((slabs.base + KEPT_SIZE) as _, used - KEPT_SIZE, libc::MADV_DONTNEED) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_hexadecimal_and_the_last_setting_wins() {
        let pairs = [("A", "1"), ("A", "10"), ("B", "0xFFFFFFFF"), ("C", "yes")];
        let settings = SettingsHost::new(pairs.map(|(name, value)| (name.into(), value.into())));
        let values = [c"A", c"B", c"C", c"D"].map(|name| settings.host().get_int_config_value(name, 5));
        assert_eq!(values, [16, -1, 5, 5]);
        assert_eq!(settings.host().get_string_config_value(c"C").as_deref(), Some("yes"));
        assert!(settings.not_integers().iter().eq(["C"]));
        assert!(settings.names_read().iter().eq(["A", "B", "C", "D"]));
    }
}
