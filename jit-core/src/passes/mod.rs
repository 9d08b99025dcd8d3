//! The passes between import and the back end. `pipeline` lists their order.

pub mod addresses;
pub mod copies;
pub mod layout;
pub mod promotion;
pub mod shortcuts;
pub mod zeroing;
