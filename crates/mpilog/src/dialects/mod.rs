//! The table of dialects. They mix within one log, so each looks at single lines.
//!
//! A new dialect is a module with a `DIALECT`, and its name in the table.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Captures;

use crate::{line::Line, rows::Rows};

/// A regular expression that is compiled when a line first needs it.
macro_rules! pattern {
    ($($part:literal)+) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(concat!($($part),+)).unwrap());
        &*PATTERN
    }};
}

mod cray;
mod hydra;
mod intel;
mod libfabric;
mod lsf;
mod mpich;
mod mpich_dbg;
mod open_mpi;
pub(crate) mod packets;
mod pbs;
mod runtime;
mod slurm;
mod ucx;

/// The first to take a line wins.
const DIALECTS: [Dialect; 13] = [
    lsf::DIALECT,
    intel::DIALECT,
    packets::DIALECT,
    ucx::DIALECT,
    libfabric::DIALECT,
    mpich_dbg::DIALECT,
    cray::DIALECT,
    mpich::DIALECT,
    hydra::DIALECT,
    open_mpi::DIALECT,
    slurm::DIALECT,
    pbs::DIALECT,
    runtime::DIALECT,
];

struct Dialect {
    name: &'static str,
    /// Runs on every line, on any thread, so it must refuse most at the first byte. It takes the
    /// dialect's prefix off, and says whether `read` should see the line.
    screen: fn(&mut Line<'_>) -> bool,
    /// `read` also sees the lines that contain one of these.
    marks: &'static [&'static str],
    /// Runs in source order.
    read: fn(&Line<'_>, &mut Rows<'_>) -> Option<Outcome>,
    /// Gives the rows that still wait when the log ends.
    finish: fn(&mut Rows<'_>),
}

impl Dialect {
    const EMPTY: Dialect =
        Dialect { name: "", screen: |_| false, marks: &[], read: |_, _| None, finish: |_| {} };
}

/// What a dialect made of one of its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The line is a `log` row, besides any other rows that it gave.
    Known,
    /// Other rows say all that it says.
    Taken,
}

/// What dialects remember from one line of a log to the next.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    intel: intel::PinTable,
    lsf: lsf::Report,
    packets: packets::OpenPackets,
    slurm: slurm::RowBudget,
}

/// Takes the libraries' prefixes off `line`, and notes which dialects should read it.
pub(crate) fn screen(line: &mut Line<'_>) {
    static MARKS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
        let (owners, marks): (Vec<usize>, Vec<&str>) = (0..)
            .zip(DIALECTS)
            .flat_map(|(index, dialect)| dialect.marks.iter().map(move |&mark| (index, mark)))
            .unzip();
        (AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(marks).unwrap(), owners)
    });
    for (index, dialect) in DIALECTS.iter().enumerate() {
        line.candidates |= u32::from((dialect.screen)(line)) << index;
    }
    let (marks, owners) = &*MARKS;
    for found in marks.find_iter(line.body) {
        line.candidates |= 1 << owners[found.pattern()];
    }
}

/// Offers `line` to its candidates. Also returns the name of the first that knew it.
#[inline]
pub(crate) fn read(line: &Line<'_>, rows: &mut Rows<'_>) -> (Outcome, Option<&'static str>) {
    let (mut candidates, mut name) = (line.candidates, None);
    if rows.log.memory.lsf.quotes(line) {
        return (Outcome::Known, Some(lsf::DIALECT.name));
    }
    while candidates != 0 {
        let dialect = &DIALECTS[candidates.trailing_zeros() as usize];
        candidates &= candidates - 1;
        match (dialect.read)(line, rows) {
            Some(Outcome::Taken) => return (Outcome::Taken, Some(dialect.name)),
            Some(Outcome::Known) => name = name.or(Some(dialect.name)),
            None => {}
        }
    }
    (Outcome::Known, name)
}

pub(crate) fn finish(rows: &mut Rows<'_>) {
    DIALECTS.iter().for_each(|dialect| (dialect.finish)(rows));
}

/// A group of a match as a number, if it took part and fits.
fn number<T: std::str::FromStr>(found: &Captures<'_>, group: usize) -> Option<T> {
    found.get(group)?.as_str().parse().ok()
}
