//! What tracecvt derives from rows: calls, counts, efficiency and profiles.

mod calls;
mod info;
mod report;
mod summary;

pub use info::{Info, InfoCollector, InputFile};
pub use summary::{Summary, SummaryCollector};

pub use calls::{CallFinder, CallReader, EdgeCalls};
