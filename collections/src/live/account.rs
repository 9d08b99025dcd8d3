//! What a JIT told of a compile that is not to be replayed. It travels with the code, as one more piece of metadata.

use jit_ee::server::Outcome;

use crate::format::frames::ENCODING;

const KEY: &str = "jit-replay.account";

/// Makes `outcome` keep its inline decisions and its sources when it is stored.
pub fn pack(outcome: &mut Outcome) {
    let packed = bincode::serde::encode_to_vec((&outcome.inlining, &outcome.sources), ENCODING);
    outcome.metadata.extend(packed.ok().map(|bytes| (KEY.to_owned(), bytes)));
}

/// Nothing unless `outcome` was packed.
pub fn unpack(mut outcome: Outcome) -> Option<Outcome> {
    let (_, bytes) = outcome.metadata.pop_if(|(key, _)| key == KEY)?;
    ((outcome.inlining, outcome.sources), _) = bincode::serde::decode_from_slice(&bytes, ENCODING).ok()?;
    Some(outcome)
}
