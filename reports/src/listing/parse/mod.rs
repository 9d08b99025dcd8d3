//! Reads listings from text: what `DOTNET_JitDisasm` prints, in any version of .NET and on any system, and what a result
//! has stored.
//!
//! JitDisasm's text is brought to one spelling, without what changes from run to run or with a display setting:
//! addresses, tokens, code bytes, offsets, loop padding, label hashes and commentary.

mod draft;
pub(super) mod effects;
mod line;
mod operand;

use std::ops::Range;

use self::draft::Draft;
use self::line::Dialect;
use super::Listing;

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
    #[error(
        "line {0} ends a listing that no line \"{header}\" begins, so its start is cut off or another tool wrote it",
        header = HEADER.trim_end()
    )]
    NoHeader(usize),
}

/// Every listing in JitDisasm's `text`, in order. What lies between them, such as the program's output, is passed over.
pub fn parse(text: &str) -> Result<Vec<Listing>, ListingError> {
    let mut reader = Reader::default();
    for (number, line) in (1..).zip(lines(text)) {
        // Program output that lacks a final line break runs into the header.
        let header = line.split_once(HEADER).map(|(_, header)| header);
        if header.or(reader.open.as_ref().map(|_| line)).is_some_and(|line| line.len() > MAX_LINE_BYTES) {
            return Err(ListingError::LongLine(number));
        }
        if let Some(header) = header {
            reader.begin(header);
        } else if let Some((_, footer)) = line.split_once(FOOTER) {
            reader.end(size(footer).ok_or(ListingError::Size(number))?).ok_or(ListingError::NoHeader(number))?;
        } else if let Some(draft) = &mut reader.open {
            draft.add(line);
        }
    }
    reader.interrupt();
    Ok(reader.listings)
}

impl Listing {
    /// Reads back the text of one listing, or of its [code](Self::code). Nothing is hidden or respelled.
    pub fn read(text: &str) -> Self {
        let mut lines = text.lines().peekable();
        let header = lines.peek().and_then(|line| line.strip_prefix(HEADER));
        let mut draft = Draft::new(header.unwrap_or_default(), Dialect::Own);
        let mut code_bytes = None;
        for line in lines {
            match line.strip_prefix(FOOTER) {
                Some(footer) => code_bytes = size(footer),
                None => draft.add(line),
            }
        }
        draft.finish(code_bytes)
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

fn size(footer: &str) -> Option<u32> {
    footer.split([',', ' ', '\t']).next()?.parse().ok()
}

/// Matches footers with headers. Threads that compile at once print into one file, each breaking into the others.
#[derive(Default)]
struct Reader {
    listings: Vec<Listing>,
    open: Option<Draft>,
    /// The indices of the listings that another header broke into, and whose footers have not come since.
    interrupted: Vec<usize>,
    /// The stretches of `listings` that are known to be mixed, in order.
    mixed: Vec<Range<usize>>,
}

impl Reader {
    fn begin(&mut self, header: &str) {
        self.interrupt();
        self.open = Some(Draft::new(header, Dialect::JitDisasm));
    }

    fn interrupt(&mut self) {
        if let Some(draft) = self.open.take() {
            self.interrupted.push(self.listings.len());
            self.listings.push(draft.finish(None));
        }
    }

    /// Nothing if no listing is waiting for a footer.
    fn end(&mut self, code_bytes: u32) -> Option<()> {
        if let Some(draft) = self.open.take() {
            self.listings.push(draft.finish(Some(code_bytes)));
            return Some(());
        }
        // The interrupted thread was printing all along, so any listing since may hold its lines.
        let first = self.interrupted.pop()?;
        let mut end = self.listings.len();
        while let Some(known) = self.mixed.pop_if(|known| known.start >= first) {
            self.distrust(known.end..end);
            end = known.start;
        }
        self.distrust(first..end);
        self.mixed.push(first..self.listings.len());
        Some(())
    }

    fn distrust(&mut self, listings: Range<usize>) {
        self.listings[listings].iter_mut().for_each(|listing| listing.header.code_bytes = None);
    }
}
