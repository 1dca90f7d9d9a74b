//! Turns each row of a log or a pvar dump into an event line, with a pair for each filled column.

use tracecvt_flow::{Spill, put_bytes, put_int, take_bytes, take_int};
use tracecvt_model::{Column, ColumnType, FactRow, Kind, Result, Warnings};

use super::{
    catalogue::{Catalogue, decimal, scaled},
    census::SKIPPED_BY_PARAVER,
    layout::Tracks,
    record::{Body, FIRST_OWN_OFFSET, Record, Value},
    row_types::RowTypes,
};

/// The distance of rows on the axis of source order.
const ROW_NS: i64 = 1_000;

/// A row on its way into source order, which a table may have lost.
#[derive(Default)]
pub(super) struct Row {
    /// The numbers of its source, its offset and its batch.
    pub(super) order: (i64, i64, i64),
    time: Option<i64>,
    rank: Option<i32>,
    /// Its kind, name and category, a sample's value, and then each further column's number and cell.
    cells: Vec<u8>,
}

impl Row {
    /// `order` is left for the caller to complete. Several sources need their names shown.
    pub(super) fn new(row: FactRow<'_>, shows_source: bool) -> Self {
        let fact = row.fact();
        let rank = fact.rank.filter(|&rank| rank >= 0);
        let mut cells = Vec::with_capacity(64 + fact.text.map_or(0, str::len));
        put_int(&mut cells, fact.kind as i64);
        put_bytes(&mut cells, fact.name.as_bytes());
        put_bytes(&mut cells, fact.category.unwrap_or_default().as_bytes());
        let is_sample = fact.kind == Kind::Sample;
        if is_sample {
            let value = decimal(&fact);
            let (digits, exponent) = value.unwrap_or_default();
            for part in
                [value.is_some().into(), (digits >> 64) as i64, digits as i64, exponent.into()]
            {
                put_int(&mut cells, part);
            }
        }
        let is_shown = |column: &Column| match column {
            Column::TimeNs | Column::Rank | Column::SourceOffset => false,
            Column::Host => rank.is_none(),
            Column::Source => shows_source,
            // The variable's type and its comment in the .pcf say these.
            Column::Category
            | Column::Text
            | Column::Value
            | Column::ValueU64
            | Column::ValueF64 => !is_sample,
            _ => true,
        };
        for column in row.filled().iter().filter(is_shown) {
            put_int(&mut cells, column as i64);
            match column.data_type() {
                ColumnType::Category | ColumnType::Text => {
                    put_bytes(&mut cells, row.text(column).unwrap_or_default().as_bytes());
                }
                _ => put_int(&mut cells, row.int(column).unwrap_or_default()),
            }
        }
        if fact.incomplete {
            put_int(&mut cells, Column::Incomplete as i64);
            put_int(&mut cells, 1);
        }
        Row { order: (0, fact.source_offset.unwrap_or(-1), 0), time: fact.time_ns, rank, cells }
    }
}

impl Spill for Row {
    type Key = (i64, i64, i64);

    fn key(&self) -> Self::Key {
        self.order
    }

    fn write(&self, _: &Self, out: &mut Vec<u8>) {
        let (source, offset, batch) = self.order;
        let (is_timed, time) = (self.time.is_some().into(), self.time.unwrap_or(0));
        for number in [source, offset, batch, is_timed, time, self.rank.unwrap_or(-1).into()] {
            put_int(out, number);
        }
        put_bytes(out, &self.cells);
    }

    fn read(_: &Self, input: &mut &[u8]) -> Self {
        let [source, offset, batch, is_timed, time, rank] = [(); 6].map(|()| take_int(input));
        Row {
            order: (source, offset, batch),
            time: (is_timed != 0).then_some(time),
            rank: (rank >= 0).then_some(rank as i32),
            cells: take_bytes(input).to_vec(),
        }
    }
}

/// Gives rows their times, types and values. They must pass in source order.
pub(super) struct RowEvents<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) first_variable_type: i64,
    pub(super) types: RowTypes,
    pub(super) tracks: &'a Tracks,
    pub(super) app: i32,
    pub(super) tally: Tally,
}

#[derive(Default)]
pub(super) struct Tally {
    rows: i64,
    untimed_rows: i64,
    pub(super) last_time: i64,
    pub(super) warnings: Warnings,
}

impl RowEvents<'_> {
    pub(super) fn convert(&mut self, row: &Row, records: &mut Vec<Record>) -> Result<()> {
        let tally = &mut self.tally;
        tally.rows += 1;
        tally.untimed_rows += i64::from(row.time.is_none());
        let time = row.time.unwrap_or((tally.untimed_rows - 1) * ROW_NS);
        tally.last_time =
            tally.last_time.max(time.saturating_add(if row.time.is_none() { ROW_NS } else { 0 }));
        tally.warnings.count(SKIPPED_BY_PARAVER, u64::from(time < 0));
        let (offset, place) = (
            FIRST_OWN_OFFSET + tally.rows,
            self.tracks.place(self.app, row.rank, row.time.is_some()),
        );
        let mut push = |(event_type, value): (i64, i128)| {
            let event = Body::Event { event_type, value: Value::new(value), forms_calls: false };
            records.push(Record::new(time, offset, place, event));
        };

        let cells = &mut row.cells.as_slice();
        let kind = Kind::ALL[take_int(cells) as usize];
        let (name, category) = (take_text(cells), take_text(cells));
        let measured = if kind == Kind::Sample { self.sample(name, category, cells) } else { None };
        push(measured.map_or_else(|| self.labelled(kind.name(), name), Ok)?);
        let mut label = String::new();
        while !cells.is_empty() {
            let column = Column::ALL[take_int(cells) as usize];
            label.clear();
            label.extend([kind.name(), " ", column.name()]);
            // Categories are views of the same traffic, which a sum over one type must not mix.
            if matches!(column, Column::Bytes | Column::Messages) && !category.is_empty() {
                label.extend([" (", category, ")"]);
            }
            push(match column.data_type() {
                ColumnType::Category | ColumnType::Text => match take_text(cells) {
                    text if text.trim().is_empty() => continue,
                    text => self.labelled(&label, text)?,
                },
                ColumnType::Float64 => {
                    self.labelled(&label, &f64::from_bits(take_int(cells) as u64).to_string())?
                }
                ColumnType::UInt64 => (self.types.number(&label), (take_int(cells) as u64).into()),
                _ => (self.types.number(&label), take_int(cells).into()),
            });
        }
        Ok(())
    }

    fn labelled(&mut self, type_label: &str, text: &str) -> Result<(i64, i128)> {
        let event_type = self.types.number(type_label);
        Ok((event_type, self.types.value(event_type, text)?.into()))
    }

    /// The pair for a sample, if it has a value that an event can hold.
    fn sample(&mut self, name: &str, class: &str, cells: &mut &[u8]) -> Option<(i64, i128)> {
        let [has_value, high, low, exponent] = [(); 4].map(|()| take_int(cells));
        let (index, decimals) = self.catalogue.find(name, Some(class))?;
        let digits = i128::from(high) << 64 | i128::from(low as u64);
        let value = scaled(digits, exponent as i32 + decimals as i32).filter(|_| has_value != 0);
        let warnings = &mut self.tally.warnings;
        warnings.count(
            "samples shown by name alone, as they have no value that fits in 64 bits",
            value.is_none().into(),
        );
        let (value, is_exact) = value?;
        warnings.count(
            "samples rounded, as all values of a variable share 18 digits",
            (!is_exact).into(),
        );
        Some((self.first_variable_type + index as i64, value))
    }
}

fn take_text<'a>(cells: &mut &'a [u8]) -> &'a str {
    str::from_utf8(take_bytes(cells)).unwrap_or_default()
}
