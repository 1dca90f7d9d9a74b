//! The progress bar, on a terminal only.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use tracecvt_pipeline::Progress;

const TICK: Duration = Duration::from_millis(150);

const SIZED: &str =
    "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";
const UNSIZED: &str = "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}";
const ALL_READ: &str = "{spinner} {decimal_bytes} read; finishing, {elapsed} so far";

/// Runs `work`, and shows how far it has come unless it is done at once.
pub(crate) fn watched<T>(progress: &Progress, quiet: bool, work: impl FnOnce() -> T) -> T {
    if quiet || !io::stderr().is_terminal() {
        return work();
    }
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let bar = ProgressBar::no_length();
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let template = match progress.total() {
                    Some(total) if progress.bytes() >= total => ALL_READ,
                    Some(_) => SIZED,
                    None => UNSIZED,
                };
                bar.set_style(
                    ProgressStyle::with_template(template).expect("the templates are valid"),
                );
                bar.update(|state| {
                    state.set_len(progress.total().unwrap_or(0));
                    state.set_pos(progress.bytes());
                });
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work()
    })
}
