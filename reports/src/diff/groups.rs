//! Tells whether two methods' diffs are identical: whether they lose the same lines and gain the same lines.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Alignment;
use super::align::{hash_line, line_key};
use crate::Listings;

/// Equal for identical diffs, and for few others: a hash of the lines gained less the lines lost, whatever their order.
pub fn rough_key(listings: &Listings) -> u64 {
    let sums = listings.read().map(|listing| listing.lines().map(line_key).fold(0, u64::wrapping_add));
    sums.diff.wrapping_sub(sums.base)
}

/// Equal only for identical diffs. It aligns the listings, so it is for those that [`rough_key`] cannot tell apart.
pub fn edit_key(listings: &Listings) -> u64 {
    let mut hasher = DefaultHasher::new();
    for row in Alignment::new(&listings.read()).rows.into_iter().filter(|row| row.changed) {
        for line in [row.base, row.diff] {
            line.is_some().hash(&mut hasher);
            line.into_iter().for_each(|line| hash_line(line, &mut hasher));
        }
    }
    hasher.finish()
}
