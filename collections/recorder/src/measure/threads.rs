//! Where the runtime counts each thread's allocations, from the description that it exports for debuggers.

use std::path::Path;

use super::symbol;
use crate::Failure;
use crate::redirect::RUNTIME_FILE;

/// The runtime's `ContractDescriptor`.
#[repr(C)]
struct Descriptor {
    magic: u64,
    flags: u32,
    json_size: u32,
    json: *const u8,
    pointer_count: u32,
    pointers: *const usize,
}

/// Mirrors `ThreadLayout` in the tool's `program.c`.
#[repr(C)]
pub(super) struct Layout {
    store: usize,
    first_link: usize,
    link: usize,
    system_id: usize,
    locals: usize,
    allocation_context: usize,
}

impl Layout {
    pub(super) fn of_runtime_beside(jit: &Path) -> Result<Self, Failure> {
        let descriptor = symbol(&jit.with_file_name(RUNTIME_FILE), c"DotNetRuntimeContractDescriptor")?;
        // SAFETY: that is the symbol's type, and it and both its arrays are constants of a library that stays loaded.
        let (json, pointers) = unsafe {
            let Descriptor { json, json_size, pointers, pointer_count, .. } = descriptor.cast::<Descriptor>().read();
            let json = std::slice::from_raw_parts(json, json_size as usize);
            (json, std::slice::from_raw_parts(pointers, pointer_count as usize))
        };
        Ok(Self::read(str::from_utf8(json)?, pointers).ok_or("the runtime does not describe its threads")?)
    }

    fn read(json: &str, pointers: &[usize]) -> Option<Self> {
        let number = |within: &str, key: &str| -> Option<usize> {
            let (_, members) = json.split_once(&format!("\"{within}\":{{"))?;
            let (_, value) = members.split_once('}')?.0.split_once(&format!("\"{key}\":"))?;
            value.trim_start_matches('[').split([',', ']']).next()?.parse().ok()
        };
        Some(Self {
            store: *pointers.get(number("globals", "ThreadStore")?)?,
            first_link: number("ThreadStore", "FirstThreadLink")?,
            link: number("Thread", "LinkNext")?,
            system_id: number("Thread", "OSId")?,
            locals: number("Thread", "RuntimeThreadLocals")?,
            // A runtime that does not describe a struct around the collector's context has none.
            allocation_context: number("RuntimeThreadLocals", "AllocContext")?
                + number("EEAllocContext", "GCAllocationContext").unwrap_or(0),
        })
    }
}
