//! From the IR to the runtime's hands.

use jit_ee::{CompiledCode, JitInfo};

use crate::error::{Error, Result};
use crate::ir::Function;
use crate::session::Session;

pub fn compile(_: &mut Function, _: &mut Session, _: &JitInfo) -> Result<CompiledCode> {
    Err(Error::Declined("no back end"))
}
