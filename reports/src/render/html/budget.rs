//! Keeps the page's data within a fixed size.

use serde::Serialize;

/// The bytes that are left.
pub struct Budget(pub usize);

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }
}

/// JSON that cannot end the `<script>` element that holds it.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the data has string keys only").replace('<', "\\u003c")
}

/// The bytes that a value takes in a list.
pub fn size(value: &(impl Serialize + ?Sized)) -> usize {
    to_json(value).len() + 1
}
