//! What a row of a foreign table is, what it must have, and which way it goes to a batch.

use std::ops::Range;

use tracecvt_model::{Column, Columns, Error, Kind, MAX_THREADS, Result};

use crate::read::{
    frame::{Frame, is_record},
    group::GroupId,
};

/// A row group may be of any size, and is decoded in stretches of at most this many rows.
const STRETCH_ROWS: u64 = 64 << 10;

#[derive(Clone)]
pub(super) struct Stretch {
    pub(super) group: GroupId,
    pub(super) rows: Range<u64>,
}

impl Stretch {
    pub(super) fn of_group(group: GroupId) -> impl Iterator<Item = Stretch> {
        let rows = group.rows();
        let step = rows.div_ceil(rows.div_ceil(STRETCH_ROWS).max(1)).max(1);
        (0..rows)
            .step_by(step as usize)
            .map(move |start| Stretch { group: group.clone(), rows: start..rows.min(start + step) })
    }

    /// Names the file and the row, counted from 1 in that file.
    pub(super) fn locate(&self, row: usize, error: Error) -> Error {
        let GroupId { part, index } = &self.group;
        let before: u64 =
            part.metadata.row_groups()[..*index].iter().map(|group| group.num_rows() as u64).sum();
        error.in_file(format_args!(
            "{}, row {}",
            part.name,
            before + self.rows.start + row as u64 + 1
        ))
    }

    /// The kind of each row in `frame`, which holds this stretch.
    pub(super) fn kinds(&self, frame: &Frame) -> Result<Vec<Kind>> {
        let cells = &frame[Column::Kind];
        let parsed: Vec<Result<Kind, String>> = cells.texts().map(str::parse).collect();
        let kind = |row| match cells.get(row).map(|id| &parsed[id as usize]) {
            Some(Ok(kind)) => Ok(*kind),
            Some(Err(cause)) => {
                Err(self.locate(row, Error::input(format!("in column `kind`, {cause}"))))
            }
            None => Err(self.locate(row, Error::input("column `kind` is null"))),
        };
        (0..frame.rows).map(kind).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// In the table's order.
    Direct,
    /// Back into the lines of its source.
    ByOffset,
    /// A call whose depth its neighbours in time must show.
    ByTime,
}

impl Route {
    #[inline]
    pub(super) fn of(kind: Kind, frame: &Frame, row: usize) -> Route {
        match kind {
            Kind::Call if frame[Column::Depth].get(row).is_none() => Route::ByTime,
            _ if is_line(kind) && frame.offset(row) >= 0 => Route::ByOffset,
            _ => Route::Direct,
        }
    }
}

/// Whether rows of this kind stand for the lines of a `.prv`.
pub(super) fn is_line(kind: Kind) -> bool {
    matches!(kind, Kind::State | Kind::Event | Kind::Message | Kind::Communicator | Kind::Raw)
}

/// Refuses a record that lacks what its kind needs. `present` are the columns of its file.
pub(super) fn check(kind: Kind, frame: &Frame, row: usize, present: Columns) -> Result<()> {
    if !is_record(kind) {
        return Ok(());
    }
    let has = |column: Column| frame[column].get(row).is_some();
    let need = |column: Column, or_else: bool| match column.name() {
        _ if or_else || has(column) => Ok(()),
        name if present.contains(column) => {
            Err(Error::input(format!("column `{name}` is null, and `{kind}` rows need it")))
        }
        name => Err(Error::input(format!(
            "the table has no column `{name}`, and `{kind}` rows need it"
        ))),
    };
    need(Column::TimeNs, false)?;
    need(Column::Rank, false)?;
    let value = frame.integer(row);
    match kind {
        Kind::State => {
            need(Column::DurationNs, false).and(need(Column::Name, has(Column::Value)))?
        }
        Kind::Message => need(Column::DurationNs, false).and(need(Column::PeerRank, false))?,
        Kind::Call => {
            need(Column::DurationNs, present.contains(Column::DurationNs))?;
            need(Column::Name, has(Column::Type) && value.is_some_and(|value| value != 0))?;
        }
        _ => {
            need(Column::Name, has(Column::Type))?;
            let is_marker = !has(Column::Type) && !has(Column::ValueF64);
            need(Column::Value, value.is_some() || has(Column::Label) || is_marker)?;
        }
    }
    let (most, cpus) = (i64::from(i32::MAX), i64::MIN..i32::MAX.into());
    for (column, range) in [
        (Column::Depth, 0..MAX_THREADS as i64),
        (Column::Pair, 0..most),
        (Column::Cpu, cpus.clone()),
        (Column::PeerCpu, cpus),
    ] {
        let number = frame.int(column, row);
        if !range.contains(&number) {
            return Err(Error::input(format!(
                "column `{}` holds {number}, which is out of its range",
                column.name()
            )));
        }
    }
    frame.interval(row).map(drop)
}
