//! Findings: what the code of each method does that a library's author would want to know, and what an edit changed.
//!
//! Each listing is searched for its sites ([`sites`]), which are then linked by their calls ([`survey`]). Two builds'
//! sites are matched, through callees, and what is left over is new or gone ([`changes`]). A few findings come from
//! the IL ([`edits`], [`catches`], [`guards`]), and two from the [`loops`] as a whole.

mod catches;
mod changes;
mod edits;
mod flow;
mod guards;
mod lambdas;
mod loops;
mod per_call;
mod roles;
mod sites;
mod survey;

pub use changes::Changes;
pub use sites::{Examined, Examiner};
pub use survey::Survey;
