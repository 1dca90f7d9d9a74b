//! What is in the inputs: enough to choose a selection.

mod collector;
mod screen;

use std::collections::BTreeMap;

pub use collector::InfoCollector;
use schemars::JsonSchema;
use serde::Serialize;

use crate::report::{self, Oddity};

/// An input, as it was recognised.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InputFile {
    /// The name that it was given by.
    pub name: String,
    /// The format, as `--from` names it.
    pub format: &'static str,
    /// The compression, if there is one.
    pub compression: Option<&'static str>,
    /// The size as stored; unknown for a pipe.
    pub bytes: Option<u64>,
}

/// What is in the inputs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Info {
    /// The inputs.
    inputs: Vec<InputFile>,
    /// The rows of each kind that occurs, over all inputs.
    rows: BTreeMap<&'static str, u64>,
    /// The traces.
    traces: Vec<TraceInfo>,
    /// All that comes from logs, pvar dumps or a lone `.pcf`; null if nothing does.
    other: Option<OtherInfo>,
    /// What the readers found odd.
    oddities: Vec<Oddity>,
}

impl Info {
    /// The report as JSON, with all control characters escaped.
    pub fn to_json(&self) -> String {
        report::json(self)
    }
}

/// One trace.
#[derive(Clone, Debug, Serialize, JsonSchema)]
struct TraceInfo {
    /// The file that it was first read from.
    source: String,
    /// The header's date, as written.
    date: String,
    /// The header's duration.
    duration_ns: i64,
    /// The declared applications.
    applications: u64,
    /// The declared ranks of all applications.
    ranks: u64,
    /// The declared threads of all ranks.
    threads: u64,
    /// The declared nodes.
    nodes: u64,
    /// The nodes' names, as far as known.
    hosts: Vec<String>,
    /// The states that occur, by number.
    states: Vec<StateInfo>,
    /// The event types that occur, by number.
    event_types: Vec<TypeInfo>,
    /// False if there are more than 65,536 states or types, and only the lowest are listed.
    complete: bool,
}

/// One state.
#[derive(Clone, Debug, Serialize, JsonSchema)]
struct StateInfo {
    /// Its number.
    value: i64,
    /// Its label, or its number.
    name: String,
    /// Its `state` rows.
    rows: u64,
}

/// One event type.
#[derive(Clone, Debug, Serialize, JsonSchema)]
struct TypeInfo {
    /// Its number, as `--types` takes it.
    #[serde(rename = "type")]
    event_type: i64,
    /// Its label, or its number.
    name: String,
    /// Its `event` rows.
    events: u64,
    /// Its `call` rows.
    calls: u64,
}

/// The rows that belong to no trace.
#[derive(Clone, Debug, Serialize, JsonSchema)]
struct OtherInfo {
    /// The earliest time; null where no row has a clock.
    first_ns: Option<i64>,
    /// The latest time.
    last_ns: Option<i64>,
    /// How many ranks the rows name.
    ranks: u64,
    /// Those ranks, as `--ranks` takes them.
    rank_list: String,
    /// How many threads the rows name.
    threads: u64,
    /// The hosts that the rows name.
    hosts: Vec<String>,
    /// The rows by kind and name.
    names: Vec<NameInfo>,
    /// False if there are more than 65,536 hosts or names, and only the first in sort order are
    /// listed.
    complete: bool,
}

/// The rows of one kind and name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
struct NameInfo {
    /// Their kind.
    kind: &'static str,
    /// Their name.
    name: String,
    /// How many there are.
    rows: u64,
}
