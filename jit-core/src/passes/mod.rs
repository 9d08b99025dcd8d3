//! The passes between import and the back end. `pipeline` lists their order.

pub mod layout;
pub mod shortcuts;
