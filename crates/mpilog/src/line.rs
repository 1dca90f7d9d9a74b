//! One whole line of one process, with what its prefixes say.

use tracecvt_demux::{Label, Stream};

use crate::{clock::Stamps, dialects};

/// The name of lines that no dialect knows.
pub(crate) const OUTPUT: &str = "output";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line<'a> {
    pub(crate) offset: u64,
    /// All but the rank label.
    pub(crate) text: &'a str,
    /// The message: `text` without a library's prefix and outer blanks.
    pub(crate) body: &'a str,
    /// The library whose prefix it has.
    pub(crate) printer: Option<&'static str>,
    pub(crate) severity: Option<&'static str>,
    pub(crate) rank: Option<i32>,
    /// Open MPI's number for a job that the first one spawned.
    pub(crate) spawned_job: Option<i32>,
    pub(crate) stream: Option<Stream>,
    pub(crate) host: Option<&'a str>,
    pub(crate) pid: Option<i32>,
    /// The operating system's number for the thread.
    pub(crate) tid: Option<i32>,
    pub(crate) stamps: Stamps,
    /// Part of it is lost, or may belong to another line.
    pub(crate) incomplete: bool,
    pub(crate) rejoined: bool,
    /// The dialects that may know it, a bit for each.
    pub(crate) candidates: u32,
}

impl<'a> Line<'a> {
    pub(crate) fn new(offset: u64, label: Option<Label<'a>>, text: &'a str, torn: bool) -> Self {
        let mut line =
            Line { offset, text, body: text.trim_ascii(), incomplete: torn, ..Line::default() };
        if let Some(label) = label {
            line.rank = Some(label.rank);
            line.spawned_job = Some(label.job).filter(|&job| job != 1);
            line.stream = label.stream;
            (line.host, line.pid) = label.process.unzip();
            line.stamps.local = label.date.and_then(crate::clock::ctime_ns);
        }
        dialects::screen(&mut line);
        line
    }

    /// Takes a library's prefix off, which leaves `body`.
    pub(crate) fn printed_by(&mut self, printer: &'static str, body: &'a str) {
        (self.printer, self.body) = (Some(printer), body.trim_ascii());
    }
}

/// The digits that `text` begins with, as a number, and the rest.
pub(crate) fn leading_number<T: std::str::FromStr>(text: &str) -> Option<(T, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// Reads `[host:pid`, and returns the rest too. Open MPI prints an unknown pid as `00000`.
pub(crate) fn leading_process(text: &str) -> Option<(&str, Option<i32>, &str)> {
    let text = text.strip_prefix('[')?;
    let in_host = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    let (host, rest) = text.split_at(text.bytes().take_while(in_host).count());
    let (pid, rest) = leading_number(rest.strip_prefix(':')?)?;
    // `[12:30]` is a time of day.
    let is_name = host.bytes().any(|byte| !byte.is_ascii_digit());
    is_name.then_some((host, Some(pid).filter(|&pid| pid > 0), rest))
}
