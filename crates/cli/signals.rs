//! Leaves no temporary file when a user or a scheduler ends the run.

use std::{fs, io, thread};

use signal_hook::{
    consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ},
    iterator::Signals,
    low_level::emulate_default_handler,
};

pub(crate) fn clean_up_on_signals() -> io::Result<()> {
    let ignored = ignored_at_start();
    let fatal = [SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];
    let heeded = fatal.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
    let mut signals = Signals::new(heeded.chain([SIGINT, SIGTERM, SIGXFSZ]))?;
    thread::Builder::new().spawn(move || {
        // Past a limit on file size the write itself fails, and that error names the file.
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            tracecvt_pipeline::discard_unfinished_outputs();
            let _ = emulate_default_handler(signal);
            std::process::exit(128 + signal);
        }
    })?;
    Ok(())
}

/// A bit per signal that must stay ignored, as SIGHUP under `nohup`; all where that is unknown.
fn ignored_at_start() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(u64::MAX)
}
