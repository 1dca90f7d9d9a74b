//! Pairs enters with exits.
//!
//! Records may be out of order, so the enters and exits are put aside while the trace is read.
//! They come back in slices of time. Each slice is paired on its own, in parallel, and a short
//! ordered step joins what it left open.

mod edges;
mod finder;
mod marks;
mod open;
mod pairing;
#[cfg(test)]
mod tests;

pub use edges::EdgeCalls;
pub use finder::{CallFinder, CallReader};

use tracecvt_model::Place;

/// Calls nest per thread and type.
type Lane = ((i32, i32, i32), i64);

fn lane(place: Place, event_type: i64) -> Lane {
    (place.thread_key(), event_type)
}
