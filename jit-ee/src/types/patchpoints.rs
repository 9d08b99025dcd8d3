//! The runtime's `PatchpointInfo`: what a tier-0 compile says about its frame, for the compile that replaces it.

use super::Address;

/// The offset of a slot that the frame does not have.
const ABSENT: i32 = -1;
/// The bit of `rbp` among the saved registers.
const FRAME_POINTER: u64 = 1 << 5;

/// A tier-0 frame on x64. Offsets are from its frame pointer, below which there is room for every callee-saved register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tier0Frame {
    /// From the frame pointer down to the stack pointer with which the replacement starts.
    pub size: u32,
    /// Where the runtime finds the instantiation: a copy of the hidden argument, or of `this`.
    pub generic_context: Option<i32>,
    pub kept_this: Option<i32>,
    pub cookie: Option<i32>,
    /// `this`, the return buffer and the generic context, if the method has them. Then the arguments and the locals.
    pub variables: Vec<Tier0Variable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tier0Variable {
    pub offset: i32,
    /// It must be used in place, and at its declared width.
    pub is_exposed: bool,
}

impl Tier0Frame {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect();
        let (&[_, _, _, _, _count, size, generic_context, kept_this, cookie, _monitor_flag], variables) =
            words.split_first_chunk()?;
        let [generic_context, kept_this, cookie] =
            [generic_context, kept_this, cookie].map(|offset| (offset != ABSENT).then_some(offset));
        let variables = variables.iter().map(|word| Tier0Variable { offset: word >> 1, is_exposed: word & 1 != 0 });
        Some(Self { size: size.try_into().ok()?, generic_context, kept_this, cookie, variables: variables.collect() })
    }

    /// It lists only the frame pointer as saved. The runtime restores the other registers before the replacement starts,
    /// and that saves those that it needs in its own order.
    pub fn to_bytes(&self, code: Address) -> Vec<u8> {
        let slots = [self.generic_context, self.kept_this, self.cookie, None].map(|offset| offset.unwrap_or(ABSENT));
        let variables = self.variables.iter().map(|variable| variable.offset << 1 | i32::from(variable.is_exposed));
        let words = [self.variables.len() as i32, self.size as i32].into_iter().chain(slots).chain(variables);
        [FRAME_POINTER, code].into_iter().flat_map(u64::to_le_bytes).chain(words.flat_map(i32::to_le_bytes)).collect()
    }
}
