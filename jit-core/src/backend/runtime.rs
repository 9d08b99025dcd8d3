//! What the back end asks of the runtime.

use jit_ee::{AccessFlags, AccessType, ConstLookup, Helper, JitInfo, MethodHandle, RelocKind};

use crate::error::{Error, Result};

/// Where a call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryPoint {
    /// The code itself. The runtime brings it within reach of a relative call.
    Direct(u64),
    /// A cell that holds the code's address, within reach of a relocation.
    NearCell(u64),
    FarCell(u64),
}

pub trait Runtime {
    fn helper(&self, helper: Helper) -> Result<EntryPoint>;
    fn method(&self, method: MethodHandle) -> Result<EntryPoint>;
    /// Whether a relocation relative to the code can reach the address.
    fn is_near(&self, address: u64) -> bool;
}

impl Runtime for JitInfo<'_> {
    fn helper(&self, helper: Helper) -> Result<EntryPoint> {
        entry_point(self, self.get_helper_ftn(helper).0)
    }

    fn method(&self, method: MethodHandle) -> Result<EntryPoint> {
        entry_point(self, self.get_function_entry_point(method, AccessFlags::empty()))
    }

    fn is_near(&self, address: u64) -> bool {
        self.get_reloc_type_hint(address) == RelocKind::REL32
    }
}

fn entry_point(runtime: &JitInfo, ConstLookup { access, address }: ConstLookup) -> Result<EntryPoint> {
    match access {
        AccessType::VALUE => Ok(EntryPoint::Direct(address)),
        AccessType::POINTER if runtime.is_near(address) => Ok(EntryPoint::NearCell(address)),
        AccessType::POINTER => Ok(EntryPoint::FarCell(address)),
        _ => Err(Error::Declined("entry point behind more than one cell")),
    }
}
