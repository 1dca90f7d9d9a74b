//! Rows on their way through the external sort.

use tracecvt_flow::{Slice, Spill, put_bytes, put_int, take_bytes, take_int};
use tracecvt_model::{Column, ColumnType, Kind, Result};

use super::numbers::{NAME_COLUMNS, Words};
use crate::read::frame::{Frame, columns_of};

/// A line sorts by its offset and time, and a call by its time and then outermost first.
#[derive(Default)]
pub(super) struct SpilledRow {
    key: (i64, i64),
    pair: i32,
    /// The kind, then each filled column with its cell.
    cells: Vec<u8>,
}

impl Spill for SpilledRow {
    type Key = (i64, i64);

    fn key(&self) -> Self::Key {
        self.key
    }

    fn write(&self, previous: &Self, out: &mut Vec<u8>) {
        put_int(out, self.key.0.wrapping_sub(previous.key.0));
        put_int(out, self.key.1.wrapping_sub(previous.key.1));
        put_int(out, self.pair.into());
        put_bytes(out, &self.cells);
    }

    fn read(previous: &Self, input: &mut &[u8]) -> Self {
        let key = (
            previous.key.0.wrapping_add(take_int(input)),
            previous.key.1.wrapping_add(take_int(input)),
        );
        SpilledRow { key, pair: take_int(input) as i32, cells: take_bytes(input).to_vec() }
    }
}

fn is_text(column: Column) -> bool {
    matches!(column.data_type(), ColumnType::Text | ColumnType::Category)
}

/// What the key already says of a cell, which is stored as the difference.
fn base(kind: Kind, key: (i64, i64), column: Column) -> i64 {
    match (kind == Kind::Call, column) {
        (true, Column::TimeNs) | (false, Column::SourceOffset) => key.0,
        (false, Column::TimeNs) => key.1,
        _ => 0,
    }
}

pub(super) fn pack(frame: &Frame, rows: &[(usize, Kind)]) -> Vec<SpilledRow> {
    let filled = |kind| {
        columns_of(kind)
            .iter()
            .filter(|&column| !frame[column].values().is_empty())
            .collect::<Vec<_>>()
    };
    let (columns, mut cells) = (Kind::ALL.map(filled), Vec::new());
    let pack_row = |&(row, kind): &(usize, Kind)| {
        let time = frame.int(Column::TimeNs, row);
        let (key, pair) = match (kind, frame[Column::DurationNs].get(row)) {
            // An instant comes before a call that begins with it, and not inside.
            (Kind::Call, Some(..=0)) => ((time, i64::MIN), 0),
            (Kind::Call, duration) => ((time, -duration.unwrap_or(i64::MAX)), 0),
            // A communicator comes before the raw line that spells it.
            (Kind::Raw, _) => ((frame.offset(row), time), 1),
            _ => ((frame.offset(row), time), frame.int(Column::Pair, row) as i32),
        };
        let names = if Words::lacks_number(kind, frame, row) { &NAME_COLUMNS[..] } else { &[] };
        cells.clear();
        cells.push(kind as u8);
        for &column in columns[kind as usize].iter().chain(names) {
            let Some(cell) = frame[column].get(row) else { continue };
            cells.push(column as u8);
            match is_text(column) {
                true => {
                    put_bytes(&mut cells, frame[column].text(row).unwrap_or_default().as_bytes())
                }
                false => put_int(&mut cells, cell.wrapping_sub(base(kind, key, column))),
            }
        }
        SpilledRow { key, pair, cells: cells.clone() }
    };
    rows.iter().map(pack_row).collect()
}

/// Loads a slice into the frame, and returns its rows.
pub(super) fn unpack(slice: &Slice<SpilledRow>, frame: &mut Frame) -> Result<Vec<(usize, Kind)>> {
    let mut spilled = slice.load()?;
    spilled
        .chunk_by_mut(|one, other| one.key == other.key)
        .for_each(|line| line.sort_by_key(|row| row.pair));
    frame.reset(spilled.len());
    let unpack_row = |(row, spilled): (usize, SpilledRow)| {
        let (kind, mut cells) = (Kind::ALL[spilled.cells[0] as usize], &spilled.cells[1..]);
        while let Some(&index) = cells.split_off_first() {
            let column = Column::ALL[index as usize];
            let cell = match is_text(column) {
                true => frame[column].id_of(take_bytes(&mut cells)),
                false => take_int(&mut cells).wrapping_add(base(kind, spilled.key, column)),
            };
            frame[column].set(row, cell);
        }
        (row, kind)
    };
    Ok(spilled.into_iter().enumerate().map(unpack_row).collect())
}
