//! Totals of messages, and the pairs of ranks that carry the most.

use std::path::Path;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracecvt_model::Result;

use super::totals::{Key, Sum, Totals};

const PAIRS_LISTED: usize = 20;

/// Messages of one sort.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(super) struct Traffic {
    /// How many there are.
    pub(super) messages: i128,
    /// Their size together.
    pub(super) bytes: i128,
    /// How many ordered pairs of ranks they pass between.
    pub(super) pairs: u64,
    /// The 20 pairs with the most bytes, and among equals the most messages.
    pub(super) heaviest_pairs: Vec<PairTotal>,
}

/// The messages from one rank to another.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(super) struct PairTotal {
    /// The application of `rank`.
    pub(super) app: i32,
    /// The sender.
    pub(super) rank: i32,
    /// The application of `peer_rank`.
    pub(super) peer_app: i32,
    /// The receiver.
    pub(super) peer_rank: i32,
    /// How many there are.
    pub(super) messages: i128,
    /// Their size together.
    pub(super) bytes: i128,
}

/// Gathers messages by pair of ranks, in groups that are never added to each other.
pub(super) struct Pairs(Totals);

impl Pairs {
    pub(super) fn new(temp_dir: &Path) -> Self {
        Pairs(Totals::new(temp_dir))
    }

    pub(super) fn add(&self, messages: impl IntoIterator<Item = (Key, Sum)>) -> Result<()> {
        let mut sums: HashMap<Key, Sum> = HashMap::default();
        messages.into_iter().for_each(|(key, sum)| *sums.entry(key).or_default() += sum);
        self.0.add(sums)
    }

    /// The traffic of each group.
    pub(super) fn finish(self, groups: usize) -> Result<Vec<Traffic>> {
        let mut traffic = vec![Traffic::default(); groups];
        self.0.for_each(|key, sum| traffic[key.group].add_pair(key, sum))?;
        Ok(traffic)
    }
}

impl Traffic {
    fn add_pair(&mut self, key: Key, Sum { count: messages, amount: bytes }: Sum) {
        self.messages += messages;
        self.bytes += bytes;
        self.pairs += 1;
        let heaviest = &mut self.heaviest_pairs;
        let place =
            heaviest.partition_point(|pair| (pair.bytes, pair.messages) >= (bytes, messages));
        if place < PAIRS_LISTED {
            let ((app, rank), (peer_app, peer_rank)) = (key.rank, key.peer);
            heaviest.insert(place, PairTotal { app, rank, peer_app, peer_rank, messages, bytes });
            heaviest.truncate(PAIRS_LISTED);
        }
    }
}
