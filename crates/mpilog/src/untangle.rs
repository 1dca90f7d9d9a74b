//! The ordered step: makes whole lines of a log's stretches, and hands them to the rows.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use tracecvt_demux::{Demux, Label};
use tracecvt_model::Facts;

use crate::{
    blocks::Block,
    layout::Layout,
    line::Line,
    mend::{Mended, Mender},
    rows::{Log, Rows, Run},
    scan::{End, Stretch, scan},
};

/// Reads one log.
pub(crate) struct Untangler {
    layout: Layout,
    joiner: Joiner,
    log: Log,
}

enum Joiner {
    /// The rest of a torn line has a label.
    Demux(Demux),
    /// It has none.
    Mender(Box<Mender>),
}

impl Untangler {
    pub(crate) fn new(name: Arc<str>, layout: Layout) -> Self {
        let joiner = match layout.self_labelled {
            true => Joiner::Mender(Box::new(Mender::new(layout.collapsed))),
            false => Joiner::Demux(Demux::new(layout.labels)),
        };
        let rank = rank_in_path(&name);
        Untangler { layout, joiner, log: Log::new(name, rank) }
    }

    /// The rows of a log's start, read on its own.
    pub(crate) fn read_head(mut head: Block, run: &mut Run) -> Facts {
        let layout = Layout::of(&head.bytes);
        let mut facts = Facts::default();
        Untangler::new("".into(), layout).read(&scan(&mut head, &layout), true, run, &mut facts);
        facts
    }

    /// Reads the next stretches, which end the log if they are the `last`.
    pub(crate) fn read(&mut self, next: &[Stretch], last: bool, run: &mut Run, facts: &mut Facts) {
        let rows = &mut Rows { facts, run, log: &mut self.log };
        match &mut self.joiner {
            Joiner::Demux(demux) => {
                for stretch in next {
                    rows.log.at_open_end = stretch.end == End::Log;
                    read_labelled(demux, &self.layout, stretch, rows);
                }
                if last {
                    demux.finish(&mut |line| read_joined(line, rows));
                }
            }
            Joiner::Mender(mender) => {
                let emit = &mut |line: Mended<'_>| {
                    let label = line.rank.map(Label::hydra);
                    read_bytes(line.offset, label, line.text, line.doubtful, line.rejoined, rows);
                };
                next.iter().for_each(|stretch| mender.push(stretch, emit));
                if last {
                    mender.finish(emit);
                }
            }
        }
        if last {
            rows.finish();
        }
    }
}

fn read_labelled(demux: &mut Demux, layout: &Layout, stretch: &Stretch<'_>, rows: &mut Rows<'_>) {
    if let Some((label, line)) = &stretch.alone
        && !label.as_ref().is_some_and(|label| demux.awaits(label))
    {
        return rows.read(line);
    }
    if stretch.overlong {
        let (label, text) = layout.labels.strip(stretch.bytes).unzip();
        return read_bytes(stretch.offset, label, text.unwrap_or(stretch.bytes), true, false, rows);
    }
    let emit = &mut |line: tracecvt_demux::Line<'_>| read_joined(line, rows);
    match stretch.end {
        End::Torn => demux.push_unfinished(stretch.offset, stretch.bytes, emit),
        End::Newline | End::Log => demux.push(stretch.offset, stretch.bytes, emit),
    }
}

fn read_joined(line: tracecvt_demux::Line<'_>, rows: &mut Rows<'_>) {
    read_bytes(line.offset, line.label, line.text, line.incomplete, line.rejoined, rows);
}

fn read_bytes(
    offset: u64,
    label: Option<Label<'_>>,
    bytes: &[u8],
    incomplete: bool,
    rejoined: bool,
    rows: &mut Rows<'_>,
) {
    let text = String::from_utf8_lossy(bytes);
    rows.read(&Line { rejoined, ..Line::new(offset, label, &text, incomplete) });
}

/// The rank in the name of its own file: `rank.3/stdout`, `rank-3.log`, `out.job@1.3.err`.
fn rank_in_path(path: &str) -> Option<i32> {
    static RANK: LazyLock<Regex> = LazyLock::new(|| {
        let in_folder = r"(?:^|/)rank\.([0-9]+)/std(?:out|err)[^/]*$";
        let in_name = r"(?:^|[/._-])rank[._-]?([0-9]+)(?:[._-][^/]*)?$";
        let open_mpi_5 = r"@[0-9]+\.([0-9]+)\.(?:out|err)[^/]*$";
        Regex::new(&format!("{in_folder}|{in_name}|{open_mpi_5}")).unwrap()
    });
    RANK.captures(path)?.extract::<1>().1[0].parse().ok()
}
