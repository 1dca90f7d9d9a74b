//! Tells the CPU time that threads share from what only one can do, which limits a large node.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use rustix::time::{ClockId, clock_gettime};

static PARALLEL_NS: AtomicI64 = AtomicI64::new(0);

fn now(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

fn counted<T>(sign: i64, work: impl FnOnce() -> T) -> T {
    let start = now(ClockId::ThreadCPUTime);
    let result = work();
    PARALLEL_NS.fetch_add(sign * (now(ClockId::ThreadCPUTime) - start), Ordering::Relaxed);
    result
}

/// Runs work of which any number can run at once.
pub fn parallel<T>(work: impl FnOnce() -> T) -> T {
    counted(1, work)
}

/// Runs an ordered step within such work.
pub(crate) fn serial<T>(step: impl FnOnce() -> T) -> T {
    counted(-1, step)
}

/// All the CPU time of this process so far that was not [`parallel`].
pub fn serial_total() -> Duration {
    Duration::from_nanos(
        (now(ClockId::ProcessCPUTime) - PARALLEL_NS.load(Ordering::Relaxed)).max(0) as u64,
    )
}
