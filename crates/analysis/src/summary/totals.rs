//! Exact sums by key in bounded memory. A table that grows too large spills.

use std::{mem, ops::AddAssign, path::Path, sync::Mutex};

use foldhash::HashMap;
use tracecvt_flow::{Run, Slice, Sorter, Spill, lock, put_int, run_in_order, take_int, unshare};
use tracecvt_model::Result;

const MAX_ENTRIES_IN_MEMORY: usize = 100_000;

/// An application, and a rank in it.
pub(super) type Rank = (i32, i32);

/// What a sum is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    /// A number for what must be kept apart, such as a trace or the name of a call.
    pub(super) group: usize,
    pub(super) rank: Rank,
    pub(super) peer: Rank,
}

/// How many things there are, and how large they are together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sum {
    pub(super) count: i128,
    pub(super) amount: i128,
}

impl Sum {
    pub(super) fn of_one(amount: i64) -> Self {
        Sum { count: 1, amount: amount.into() }
    }
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Sum) {
        self.count += other.count;
        self.amount += other.amount;
    }
}

/// Sums that any thread may add to.
pub(super) struct Totals {
    table: Mutex<HashMap<Key, Sum>>,
    sorter: Sorter<Entry>,
    runs: Mutex<Vec<Run<Entry>>>,
}

impl Totals {
    pub(super) fn new(temp_dir: &Path) -> Self {
        Totals { table: Mutex::default(), sorter: Sorter::new(temp_dir), runs: Mutex::default() }
    }

    /// Adds a batch's own sums.
    pub(super) fn add(&self, sums: impl IntoIterator<Item = (Key, Sum)>) -> Result<()> {
        let mut table = lock(&self.table);
        sums.into_iter().for_each(|(key, sum)| *table.entry(key).or_default() += sum);
        if table.len() < MAX_ENTRIES_IN_MEMORY {
            return Ok(());
        }
        let entries = Vec::from_iter(table.drain().map(|(key, sum)| Entry(key, sum)));
        drop(table);
        self.spill(entries)
    }

    fn spill(&self, mut entries: Vec<Entry>) -> Result<()> {
        entries.sort_unstable_by_key(Entry::key);
        let run = self.sorter.spill(&mut entries)?;
        lock(&self.runs).push(run);
        Ok(())
    }

    /// Visits each key once, in order, with its whole sum.
    pub(super) fn for_each(self, mut visit: impl FnMut(Key, Sum) + Send) -> Result<()> {
        let rest = mem::take(&mut *lock(&self.table));
        self.spill(rest.into_iter().map(|(key, sum)| Entry(key, sum)).collect())?;
        for_each_slice(self.sorter.into_slices(unshare(self.runs))?, |entries| {
            for same_key in entries.chunk_by(|one, next| one.0 == next.0) {
                let mut sum = Sum::default();
                same_key.iter().for_each(|entry| sum += entry.1);
                visit(same_key[0].0, sum);
            }
        })
    }
}

/// Loads slices in parallel, and visits them in order.
pub(super) fn for_each_slice<T: Spill>(
    slices: Vec<Slice<T>>,
    mut visit: impl FnMut(&[T]) + Send,
) -> Result<()> {
    let mut slices = slices.into_iter();
    run_in_order(
        || Ok(slices.next()),
        |_: &mut (), slice, _| slice.load(),
        |records| {
            visit(&records);
            Ok(())
        },
    )
}

#[derive(Default)]
struct Entry(Key, Sum);

impl Spill for Entry {
    type Key = Key;

    fn key(&self) -> Key {
        self.0
    }

    fn write(&self, _: &Self, out: &mut Vec<u8>) {
        let Entry(Key { group, rank, peer }, sum) = *self;
        put_int(out, group as i64);
        [rank.0, rank.1, peer.0, peer.1].into_iter().for_each(|part| put_int(out, part.into()));
        for wide in [sum.count, sum.amount] {
            put_int(out, (wide >> 64) as i64);
            put_int(out, wide as i64);
        }
    }

    fn read(_: &Self, input: &mut &[u8]) -> Self {
        let group = take_int(input) as usize;
        let [rank, peer] = [(); 2].map(|()| (take_int(input) as i32, take_int(input) as i32));
        let [count, amount] = [(); 2]
            .map(|()| i128::from(take_int(input)) << 64 | i128::from(take_int(input) as u64));
        Entry(Key { group, rank, peer }, Sum { count, amount })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn sums_stay_exact_across_spills() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (totals, mut expected) = (Totals::new(&std::env::temp_dir()), BTreeMap::new());
        for _ in 0..30 {
            let sums = Vec::from_iter((0..10_000).map(|_| {
                let (rank, peer) = ((0, rng.i32(-1..400)), (rng.i32(0..2), rng.i32(0..200)));
                (Key { group: rng.usize(..2), rank, peer }, Sum::of_one(rng.i64(..)))
            }));
            sums.iter().for_each(|&(key, sum)| *expected.entry(key).or_default() += sum);
            totals.add(sums).unwrap();
        }
        assert!(lock(&totals.runs).len() >= 2);
        let mut found: Vec<(Key, Sum)> = Vec::new();
        totals.for_each(|key, sum| found.push((key, sum))).unwrap();
        assert!(found == Vec::from_iter(expected));
    }
}
