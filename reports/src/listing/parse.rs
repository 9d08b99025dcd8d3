//! Finds the listings in a text. Whatever lies between them, such as the program's own output, is passed over.

use super::volatile::{self, AddressSpace};
use super::{Line, Listing, line};

pub(super) const HEADER: &str = "; Assembly listing for method ";
pub(super) const FOOTER: &str = "; Total bytes of code ";

/// A line inside a listing may be this long. Names of deeply generic methods reach a few thousand bytes.
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListingError {
    #[error("line {0} is longer than the limit of {MAX_LINE_BYTES} bytes")]
    LongLine(usize),
    #[error("line {0} does not give the size of the code as a number")]
    Size(usize),
}

/// Every listing in `text`, in order.
pub fn parse(text: &str) -> Result<Vec<Listing>, ListingError> {
    let mut listings: Vec<Listing> = Vec::new();
    let mut open: Option<Draft> = None;
    for (index, line) in lines(text).enumerate() {
        // Program output that lacks a final line break runs into the header.
        let header = line.split_once(HEADER).map(|(_, header)| header);
        if header.or(open.as_ref().map(|_| line)).is_some_and(|line| line.len() > MAX_LINE_BYTES) {
            return Err(ListingError::LongLine(index + 1));
        }
        if let Some(header) = header {
            listings.extend(open.replace(Draft::new(header)).map(|draft| draft.finish(None)));
        } else if let Some((_, footer)) = line.split_once(FOOTER) {
            let size = footer.split([',', ' ', '\t']).next().and_then(|size| size.parse::<u32>().ok());
            let size = size.ok_or(ListingError::Size(index + 1))?;
            match (open.take(), listings.as_mut_slice()) {
                (Some(draft), _) => listings.push(draft.finish(Some(size.into()))),
                // A footer too many after an unfinished listing: two threads wrote at once, and spoiled both.
                (None, [.., Listing { code_bytes: None, .. }, last]) => last.code_bytes = None,
                (None, _) => {}
            }
        } else if let Some(draft) = &mut open {
            draft.add(line);
        }
    }
    listings.extend(open.map(|draft| draft.finish(None)));
    Ok(listings)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// What the comments of a runtime that names no tier in the header say, most telling first.
const TIER_COMMENTS: [(&str, &str); 6] = [
    ("OSR variant", "Tier1-OSR"),
    ("Tier-1 compilation", "Tier1"),
    ("Tier-0 compilation", "Tier0"),
    ("MinOpts code", "MinOpts"),
    ("compiler->opts.MinOpts() is true", "MinOpts"),
    ("debuggable code", "Debug"),
];

/// A listing whose footer is still to come.
struct Draft {
    listing: Listing,
    /// The index of the most telling of `TIER_COMMENTS` so far.
    tier_comment: usize,
    addresses: AddressSpace,
    /// Each line, and whether it was indented.
    lines: Vec<(Line, bool)>,
}

impl Draft {
    fn new(header: &str) -> Self {
        let (mut name, mut tier) = (header.trim(), "");
        // A signature's parenthesis has no space before it.
        while let Some((before, remark)) = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")) {
            if remark.contains(['(', ')']) {
                break;
            }
            name = before.trim_end();
            if !remark.starts_with("MethodHash") {
                tier = remark;
            }
        }
        let listing = Listing { name: name.into(), tier: tier.into(), ..Listing::default() };
        Self { listing, tier_comment: TIER_COMMENTS.len(), addresses: AddressSpace::default(), lines: Vec::new() }
    }

    fn add(&mut self, text: &str) {
        let Some(comment) = text.trim().strip_prefix(';').map(str::trim_start) else {
            self.lines.extend(line::read(text).map(|line| (line, text.starts_with(char::is_whitespace))));
            return;
        };
        if let Some(machine) = comment.strip_prefix("Emitting ") {
            self.addresses = AddressSpace::of(machine);
        }
        self.listing.has_frame_pointer |= matches!(comment, "rbp based frame" | "ebp based frame");
        if let Some(index) = TIER_COMMENTS.iter().position(|(start, _)| comment.starts_with(start)) {
            self.tier_comment = self.tier_comment.min(index);
        }
    }

    fn finish(self, code_bytes: Option<u64>) -> Listing {
        let Self { mut listing, tier_comment, addresses, lines } = self;
        if listing.tier.is_empty() {
            listing.tier = TIER_COMMENTS.get(tier_comment).map_or("FullOpts", |&(_, tier)| tier).into();
        }
        let tier = &listing.tier;
        let min_opts =
            ["Tier0", "MinOpts", "Debug"].iter().any(|kind| tier.contains(kind)) && !tier.contains("FullOpts");
        // The JIT indents instructions, so a line that is not indented is the program's, unless an editor flattened all.
        let is_instruction = |line: &Line| matches!(line, Line::Instruction(_));
        let has_indents = lines.iter().any(|(line, indented)| *indented && is_instruction(line));
        let own = lines.into_iter().filter(|(line, indented)| *indented || !has_indents || !is_instruction(line));
        let mut lines: Vec<_> = own.map(|(line, _)| line).collect();
        volatile::hide(&mut lines, &addresses);
        Listing { min_opts, code_bytes, lines, ..listing }
    }
}
