//! Finds calls that end after the call around them, which enters and exits cannot express.

use foldhash::HashMap;

use super::edges::StackKey;

/// A call whose enter was added.
pub(super) struct Added {
    pub(super) stack: StackKey,
    pub(super) begin: i64,
    pub(super) end: i64,
}

/// The ends of the added calls that are still open, outermost first.
#[derive(Default)]
pub(super) struct Overlaps {
    open_until: HashMap<StackKey, Vec<i64>>,
}

impl Overlaps {
    /// How many of `calls` overlap. They must come in order of time.
    pub(super) fn count(&mut self, calls: &[Added]) -> u64 {
        let overlaps = |call: &&Added| {
            let open = self.open_until.entry(call.stack).or_default();
            while open.pop_if(|end| *end <= call.begin).is_some() {}
            let overlaps = open.last().is_some_and(|&outer_end| outer_end < call.end);
            open.push(call.end);
            overlaps
        };
        calls.iter().filter(overlaps).count() as u64
    }
}
