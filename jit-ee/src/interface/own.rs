//! The questions that only another version has. All of them go through one row of the table, `askOwn`.

use std::fmt;

use super::Shape;
use crate::Role;

/// The most parameters that a slot has, after `this`.
pub(super) const MAX_PARAMETERS: usize = 7;

/// A call's arguments, each as its register holds it.
pub(crate) type Arguments = [u64; MAX_PARAMETERS];

/// What a description calls the roles.
pub(super) const ROLES: [(&str, Role); 3] = [("shared", Role::Shared), ("own", Role::Own), ("effect", Role::Effect)];

/// A question that the table lacks, or has with a signature that cannot be matched. Its answers are stored unread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnQuestion {
    pub name: String,
    pub role: Role,
    pub parameters: Vec<Shape>,
    pub result: Shape,
    identity: u32,
}

impl OwnQuestion {
    pub fn new(name: &str, role: Role, parameters: Vec<Shape>, result: Shape) -> Self {
        let question = Self { name: name.into(), role, parameters, result, identity: 0 };
        Self { identity: lasting_hash(&question.signature()), ..question }
    }

    /// What a collection knows it by. It is the same in every version that has this name with this signature.
    pub fn identity(&self) -> u32 {
        self.identity
    }

    fn signature(&self) -> String {
        let parameters = Vec::from_iter(self.parameters.iter().map(Shape::to_string)).join(", ");
        format!("{}({parameters}) -> {}", self.name, self.result)
    }
}

impl fmt::Display for OwnQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = ROLES.iter().find(|(_, role)| *role == self.role).map_or("own", |(name, _)| name);
        write!(f, "{role} {}", self.signature())
    }
}

/// FNV-1a. Collections hold its values, so it must never change.
pub(super) fn lasting_hash(text: &str) -> u32 {
    text.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
