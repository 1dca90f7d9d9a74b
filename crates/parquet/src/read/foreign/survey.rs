//! The first pass over a foreign table: it checks each row, gathers what a footer would say, and
//! puts aside the rows that must be sorted.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;
use indexmap::IndexMap;
use tracecvt_flow::{Run, Slice, Sorter, lock, run_in_order, unshare};
use tracecvt_model::{Column, Kind, Result, Warnings};

use super::{
    agreement::Agreement,
    names::Names,
    rows::{Route, Stretch, check, is_line},
    shape::Shape,
    spill::{SpilledRow, pack},
};
use crate::{
    footer::mix,
    read::{
        Table,
        extent::Extent,
        frame::Frame,
        group::{Group, GroupId},
    },
};

const SORTED: [Route; 2] = [Route::ByOffset, Route::ByTime];

/// What the rows of one source hold.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) counts: [u64; Kind::ALL.len()],
    pub(super) fingerprint: u64,
    pub(super) lines_without_offset: u64,
    pub(super) names: Names,
    pub(super) shape: Shape,
    pub(super) agreement: Agreement,
    /// For each of [`SORTED`].
    runs: [Vec<Run<SpilledRow>>; 2],
}

/// One source of a surveyed table.
pub(super) struct Surveyed {
    pub(super) name: String,
    pub(super) findings: Findings,
    pub(super) by_offset: Vec<Slice<SpilledRow>>,
    pub(super) by_time: Vec<Slice<SpilledRow>>,
}

/// The rows of one source and kind in a stretch that need no sorting.
pub(super) struct Direct {
    pub(super) source: usize,
    pub(super) kind: Kind,
    pub(super) extent: Extent,
}

pub(super) struct Survey {
    /// In order of appearance.
    pub(super) sources: Vec<Surveyed>,
    pub(super) stretches: Vec<(Stretch, Vec<Direct>)>,
}

struct Surveyor<'a> {
    default_source: &'a str,
    temp_dir: &'a Path,
    sorters: Mutex<HashMap<String, Arc<[Sorter<SpilledRow>; 2]>>>,
}

/// What one job found of one source.
struct Found {
    source: String,
    findings: Findings,
    direct: [Option<Extent>; Kind::ALL.len()],
    warnings: Warnings,
}

/// Rows that name no source belong to `default_source`.
pub(super) fn survey(
    table: &Table,
    default_source: &str,
    temp_dir: &Path,
    warnings: &mut Warnings,
) -> Result<Survey> {
    let surveyor = Surveyor { default_source, temp_dir, sorters: Mutex::default() };
    let (mut unread, mut last_group) =
        (GroupId::all(&table.parts).flat_map(Stretch::of_group), None);
    let (mut sources, mut stretches) = (IndexMap::<String, Findings>::new(), Vec::new());
    run_in_order(
        || {
            unread
                .next()
                .map(|stretch| Ok((stretch.group.open(&mut last_group)?, stretch)))
                .transpose()
        },
        |_: &mut (), (group, stretch), _| {
            Ok((Frame::with(|frame| surveyor.look_at(&group, &stretch, frame))?, stretch))
        },
        |(found, stretch): (Vec<Found>, Stretch)| {
            let mut direct = Vec::new();
            for found in found {
                let entry = sources.entry(found.source);
                let extents = Kind::ALL.into_iter().zip(found.direct);
                direct.extend(extents.filter_map(|(kind, extent)| {
                    Some(Direct { source: entry.index(), kind, extent: extent? })
                }));
                entry.or_default().merge(found.findings);
                warnings.merge(found.warnings);
            }
            stretches.push((stretch, direct));
            Ok(())
        },
    )?;
    let mut sorters = unshare(surveyor.sorters);
    let sort = |(name, mut findings): (String, Findings)| {
        let [offset_runs, time_runs] = std::mem::take(&mut findings.runs);
        let (by_offset, by_time) = match sorters.remove(&name).and_then(Arc::into_inner) {
            Some([by_offset, by_time]) => {
                (by_offset.into_slices(offset_runs)?, by_time.into_slices(time_runs)?)
            }
            None => Default::default(),
        };
        Ok(Surveyed { name, findings, by_offset, by_time })
    };
    Ok(Survey { sources: sources.into_iter().map(sort).collect::<Result<_>>()?, stretches })
}

impl Surveyor<'_> {
    fn look_at(&self, group: &Group, stretch: &Stretch, frame: &mut Frame) -> Result<Vec<Found>> {
        let present = stretch.group.part.columns();
        group.load(&stretch.rows, present, frame)?;
        let mut rows_by_source = vec![Vec::new(); frame[Column::Source].texts().count() + 1];
        for (row, kind) in stretch.kinds(frame)?.into_iter().enumerate() {
            check(kind, frame, row, present).map_err(|error| stretch.locate(row, error))?;
            rows_by_source[frame[Column::Source].get(row).map_or(0, |id| id as usize + 1)]
                .push((row, kind));
        }
        let sources = [self.default_source].into_iter().chain(frame[Column::Source].texts());
        sources
            .zip(rows_by_source)
            .filter(|(_, rows)| !rows.is_empty())
            .map(|(source, rows)| self.find(source, frame, &rows))
            .collect()
    }

    fn find(&self, source: &str, frame: &Frame, rows: &[(usize, Kind)]) -> Result<Found> {
        let mut findings = Findings {
            names: Names::of(frame, rows),
            shape: Shape::of(frame, rows),
            agreement: Agreement::of(frame, rows),
            ..Findings::default()
        };
        let (mut direct, mut sorted) = ([None; Kind::ALL.len()], [Vec::new(), Vec::new()]);
        let (mut markers, mut bare_messages) = (0, 0);
        for &(row, kind) in rows {
            let lacks = |column: Column| frame[column].get(row).is_none();
            findings.counts[kind as usize] += 1;
            findings.lines_without_offset += u64::from(is_line(kind) && frame.offset(row) < 0);
            if matches!(kind, Kind::State | Kind::Event | Kind::Message) {
                findings.fingerprint = findings
                    .fingerprint
                    .wrapping_add(mix(frame.offset(row), frame.int(Column::TimeNs, row)));
            }
            markers += u64::from(
                kind == Kind::Event && frame.integer(row).is_none() && lacks(Column::Label),
            );
            bare_messages +=
                u64::from(kind == Kind::Message && (lacks(Column::Bytes) || lacks(Column::Tag)));
            let route = Route::of(kind, frame, row);
            match SORTED.iter().position(|&sorted| sorted == route) {
                Some(index) => sorted[index].push((row, kind)),
                None => Extent::of_row(frame, row).widen(&mut direct[kind as usize]),
            }
        }
        for (index, rows) in sorted.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let new = || Arc::new(SORTED.map(|_| Sorter::new(self.temp_dir)));
            let sorters =
                Arc::clone(lock(&self.sorters).entry(source.to_owned()).or_insert_with(new));
            findings.runs[index].push(sorters[index].spill(&mut pack(frame, rows))?);
        }
        let mut warnings = Warnings::default();
        warnings.count("events without a `value`, which get the value 1", markers);
        warnings.count("messages without `bytes` or `tag`, which get 0 there", bare_messages);
        Ok(Found { source: source.to_owned(), findings, direct, warnings })
    }
}

impl Findings {
    fn merge(&mut self, later: Findings) {
        self.counts.iter_mut().zip(later.counts).for_each(|(count, more)| *count += more);
        self.fingerprint = self.fingerprint.wrapping_add(later.fingerprint);
        self.lines_without_offset += later.lines_without_offset;
        self.names.merge(later.names);
        self.shape.merge(later.shape);
        self.agreement.merge(later.agreement);
        self.runs.iter_mut().zip(later.runs).for_each(|(runs, more)| runs.extend(more));
    }

    pub(super) fn has(&self, kind: Kind) -> bool {
        self.counts[kind as usize] > 0
    }

    /// Whether all rows are of kinds that a trace gives.
    pub(super) fn has_only_trace_kinds(&self) -> bool {
        Kind::ALL.into_iter().all(|kind| {
            !self.has(kind)
                || is_line(kind)
                || matches!(kind, Kind::Call | Kind::Location | Kind::Setting)
        })
    }

    pub(super) fn is_trace(&self) -> bool {
        [Kind::State, Kind::Event, Kind::Call, Kind::Message, Kind::Communicator]
            .into_iter()
            .any(|kind| self.has(kind))
            || self.has_only_trace_kinds() && self.shape.duration.is_some()
    }
}
