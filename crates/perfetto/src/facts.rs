//! How the rows of logs and pvar dumps are shown.

use serde_json::{Map, Value as Json};
use tracecvt_flow::{put_bytes, put_int, take_bytes, take_int};
use tracecvt_model::{Column, ColumnType, Columns, Contents, Fact, FactRow, Kind};

use crate::{
    canvas::{Arg, Canvas, Role, Text, Value},
    record::Integer,
    registry::{Axis, Subject},
};

/// The tracks that a row appears on.
pub(crate) struct Shown {
    pub instant: Option<Subject>,
    pub reading: Option<(Subject, f64)>,
}

/// Whether the row comes from a trace's header. A log's settings and locations stand on a line.
pub(crate) fn describes_a_trace(fact: &Fact<'_>, contents: &Contents) -> bool {
    matches!(fact.kind, Kind::Location | Kind::Setting)
        && fact.source_offset.is_none()
        && !contents.traces.is_empty()
}

pub(crate) fn shown_as(fact: &Fact<'_>, axis: Axis) -> Option<Shown> {
    let instant = Some(Subject::Facts(fact.kind, axis));
    Some(match fact.kind {
        Kind::Definition | Kind::Communicator | Kind::Raw => return None,
        Kind::Failure => Shown { instant: Some(Subject::Failures(axis)), reading: None },
        Kind::Packet => {
            let sent = fact.bytes.filter(|_| fact.category != Some("control"));
            Shown { instant, reading: sent.map(|bytes| (Subject::BytesSent(axis), bytes as f64)) }
        }
        Kind::Sample if axis == Axis::Clock => {
            let value = fact
                .value_f64
                .or(fact.integer().map(|integer| integer as f64))
                .filter(|value| value.is_finite());
            let is_exact = value.is_some()
                && fact.integer().is_none_or(|integer| Integer::new(integer).fits_a_double());
            Shown {
                instant: instant.filter(|_| !is_exact),
                reading: value.map(|value| (Subject::Pvar(pvar_name(fact)), value)),
            }
        }
        _ => Shown { instant, reading: None },
    })
}

/// Two variables may share a name if their classes differ.
fn pvar_name(fact: &Fact<'_>) -> String {
    fact.category.map_or_else(|| fact.name.to_owned(), |class| format!("{} ({class})", fact.name))
}

/// Packs the row's kind, its name, and those of its cells that its place does not already tell.
pub(crate) fn pack(row: FactRow<'_>, columns: Columns, out: &mut Vec<u8>) {
    put_int(out, row.kind() as i64);
    put_bytes(out, row.text(Column::Name).unwrap_or_default().as_bytes());
    if row.incomplete() {
        put_int(out, Column::Incomplete as i64);
    }
    for column in row.filled().iter() {
        let is_told = match column {
            Column::TimeNs | Column::App | Column::Rank => true,
            Column::Source => !columns.contains(column),
            _ => false,
        };
        if !is_told {
            put_int(out, column as i64);
            match column.data_type() {
                ColumnType::Category | ColumnType::Text => {
                    put_bytes(out, row.text(column).unwrap_or_default().as_bytes())
                }
                _ => put_int(out, row.int(column).unwrap_or_default()),
            }
        }
    }
}

/// Adds the arguments that [`pack`] wrote, and returns the instant's name and category.
pub(crate) fn unpack(
    mut cells: &[u8],
    canvas: &mut impl Canvas,
    args: &mut Vec<Arg>,
) -> (Text, Text) {
    let input = &mut cells;
    let category = canvas.text(Role::Category, Kind::ALL[take_int(input) as usize].name());
    let name = canvas.text(Role::Name, &String::from_utf8_lossy(take_bytes(input)));
    while !input.is_empty() {
        let column = Column::ALL[take_int(input) as usize];
        let value = match column.data_type() {
            ColumnType::Bool => Value::Bool(true),
            ColumnType::Int32 | ColumnType::Int64 => Value::Int(take_int(input)),
            ColumnType::UInt64 => canvas.integer(Integer::new((take_int(input) as u64).into())),
            ColumnType::Float64 => canvas.real(f64::from_bits(take_int(input) as u64)),
            ColumnType::Category | ColumnType::Text => {
                let text = take_bytes(input);
                if column == Column::Details
                    && let Ok(details) = serde_json::from_slice(text)
                {
                    add_details(details, canvas, args);
                    continue;
                }
                canvas.string(&String::from_utf8_lossy(text))
            }
        };
        args.push(Arg { key: canvas.text(Role::Key, column.name()), value });
    }
    (name, category)
}

fn add_details(details: Map<String, Json>, canvas: &mut impl Canvas, args: &mut Vec<Arg>) {
    for (key, detail) in details {
        let value = match &detail {
            Json::String(text) => canvas.string(text),
            _ => detail.as_i64().map_or_else(|| canvas.string(&detail.to_string()), Value::Int),
        };
        // Of two arguments with one key, Perfetto keeps one.
        let key = if Column::named(&key).is_some() { format!("details {key}") } else { key };
        args.push(Arg { key: canvas.text(Role::Key, &key), value });
    }
}
