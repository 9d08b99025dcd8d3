//! The code of a method on both sides, as a result keeps it.

use super::Sides;
use crate::listing::Listing;

/// Both listings as text. That is how JSON holds them, and it takes a fraction of the memory of the typed listings,
/// which a report needs only while it works on one method.
pub type Listings = Sides<String>;

impl Listings {
    pub fn read(&self) -> Sides<Listing> {
        self.map(|text| Listing::read(text))
    }
}
