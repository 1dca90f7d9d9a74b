//! Reads a table that is still as tracecvt wrote it, a piece of the footer's layout at a time.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use tracecvt_model::{
    Batch, Column, Contents, Facts, Job, Kind, Kinds, Reader, Result, Selection, Trace,
};

use super::{
    Meter, Table, attach,
    extent::Extent,
    frame::{Frame, columns_of, is_record},
    group::{Group, GroupId},
    guard::damaged,
};
use crate::footer::{Piece, RowsInfo};

pub(super) struct OwnReader {
    name: Arc<str>,
    contents: Contents,
    pieces: std::vec::IntoIter<Piece>,
    cursors: [Cursor; Kind::ALL.len()],
    selection: Selection,
    /// The calls of the last piece, which follow its other rows.
    calls: Option<Job>,
    meter: Meter,
}

/// How far the row groups of one kind have been handed out.
#[derive(Default)]
struct Cursor {
    groups: VecDeque<GroupId>,
    taken: u64,
    open: Option<Arc<Group>>,
}

/// A piece's rows in one row group.
struct Segment {
    kind: Kind,
    group: Arc<Group>,
    rows: Range<u64>,
}

impl OwnReader {
    pub(super) fn new(
        table: Table,
        pieces: Vec<Piece>,
        traces: Vec<Trace>,
        rows: &RowsInfo,
    ) -> Result<Self> {
        let mut cursors: [Cursor; Kind::ALL.len()] = Default::default();
        for group in GroupId::all(&table.parts) {
            cursors[kind_of(&group)? as usize].groups.push_back(group);
        }
        for kind in Kind::ALL {
            let listed = pieces
                .iter()
                .filter_map(|piece| piece.rows.get(kind.name()))
                .fold(0, |sum, &rows| rows.saturating_add(sum));
            if listed != cursors[kind as usize].groups.iter().map(GroupId::rows).sum::<u64>() {
                return Err(damaged(format_args!(
                    "the `{kind}` rows are not those that the footer lists"
                )));
            }
        }
        let has_trace = |piece: &Piece| match piece.trace {
            Some(index) => index < traces.len(),
            None => !Kind::ALL
                .into_iter()
                .any(|kind| is_record(kind) && piece.rows.contains_key(kind.name())),
        };
        if !pieces.iter().all(has_trace) {
            return Err(damaged("the footer lacks the trace of some rows"));
        }
        let contents = Contents {
            traces: traces.into_iter().map(Arc::new).collect(),
            columns: table.columns(),
            traces_only: rows.traces_only,
            in_source_order: rows.in_source_order,
            whole: rows.whole,
            has_calls: true,
        };
        let meter = table.meter(pieces.len());
        Ok(OwnReader {
            name: table.name.into(),
            contents,
            pieces: pieces.into_iter(),
            cursors,
            selection: Selection::default(),
            calls: None,
            meter,
        })
    }

    fn job(&self, trace: Option<usize>, segments: Vec<Segment>) -> Option<Job> {
        let (name, trace) =
            (Arc::clone(&self.name), trace.map(|index| Arc::clone(&self.contents.traces[index])));
        (!segments.is_empty()).then(|| -> Job {
            Box::new(move |batch| {
                let source = trace.as_ref().map_or(&*name, |trace| &trace.source);
                Frame::with(|frame| read(&segments, source, frame, batch))
                    .map_err(|error| error.in_file(&name))?;
                attach(trace, batch);
                Ok(())
            })
        })
    }
}

fn kind_of(group: &GroupId) -> Result<Kind> {
    let stored = group
        .chunk(Column::Kind)
        .and_then(|chunk| str::from_utf8(chunk.statistics()?.min_bytes_opt()?).ok());
    stored.or(group.part.constant(Column::Kind)).unwrap_or_default().parse().map_err(damaged)
}

impl Reader for OwnReader {
    fn contents(&self) -> Contents {
        self.contents.clone()
    }

    fn narrow(&mut self, selection: &Selection) {
        self.selection = selection.clone();
    }

    fn next_job(&mut self) -> Result<Option<Job>> {
        while self.calls.is_none() {
            let Some(piece) = self.pieces.next() else { return Ok(None) };
            self.meter.step();
            let mut segments = Vec::new();
            for (kind, cursor) in Kind::ALL.into_iter().zip(&mut self.cursors) {
                cursor.take(
                    kind,
                    piece.rows.get(kind.name()).copied().unwrap_or(0),
                    &self.selection,
                    &mut segments,
                )?;
            }
            let (calls, others) =
                segments.into_iter().partition(|segment| segment.kind == Kind::Call);
            self.calls = self.job(piece.trace, calls);
            if let Some(job) = self.job(piece.trace, others) {
                return Ok(Some(job));
            }
        }
        Ok(self.calls.take())
    }
}

impl Cursor {
    fn take(
        &mut self,
        kind: Kind,
        mut rows: u64,
        selection: &Selection,
        segments: &mut Vec<Segment>,
    ) -> Result<()> {
        while let Some(group) = self.groups.front().filter(|_| rows > 0) {
            let range = self.taken..group.rows().min(self.taken + rows);
            (self.taken, rows) = (range.end, rows - (range.end - range.start));
            if !range.is_empty() && Extent::of_group(group).may_match(kind, selection) {
                segments.push(Segment { kind, group: group.open(&mut self.open)?, rows: range });
            }
            if self.taken == group.rows() {
                (self.taken, self.open) = (0, None);
                self.groups.pop_front();
            }
        }
        Ok(())
    }
}

fn read(segments: &[Segment], source: &str, frame: &mut Frame, batch: &mut Batch) -> Result<()> {
    let fact_kinds: Kinds =
        segments.iter().map(|segment| segment.kind).filter(|&kind| !is_record(kind)).collect();
    let mut lists: [Facts; Kind::ALL.len()] = Default::default();
    let needs_merge = fact_kinds.iter().count() > 1;
    for &Segment { kind, ref group, ref rows } in segments {
        group.load(rows, columns_of(kind), frame)?;
        if is_record(kind) {
            frame.push_records(kind, 0..frame.rows, batch)?;
        } else {
            let facts = if needs_merge { &mut lists[kind as usize] } else { &mut batch.facts };
            frame.push_facts((0..frame.rows).map(|row| (row, kind)), source, facts)?;
        }
    }
    merge(&lists, &mut batch.facts);
    Ok(())
}

/// Interleaves the kinds as their lines stood in the source. Each kind keeps its order.
fn merge(lists: &[Facts], merged: &mut Facts) {
    let mut lists: Vec<_> =
        lists.iter().filter(|list| !list.is_empty()).map(|list| list.iter().peekable()).collect();
    let mut source = None;
    loop {
        let heads = lists.iter_mut().enumerate().filter_map(|(index, list)| {
            let head = list.peek()?;
            // Settings open a source, and a line's own row comes before what was read from it.
            let leads = if head.source_offset.is_none() { Kind::Setting } else { Kind::Log };
            Some((head.source != source, head.source_offset, head.kind != leads, index))
        });
        let Some(fact) = heads.min().and_then(|(.., index)| lists[index].next()) else { return };
        source = fact.source;
        merged.push(&fact);
    }
}
