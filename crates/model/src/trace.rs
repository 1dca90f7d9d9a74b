//! What is known of a trace apart from its records.

use std::{borrow::Cow, collections::BTreeMap};

use crate::{CallStyle, Labels, Place, Topology};

/// A trace's header and side files, byte for byte.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Originals {
    /// The header line, without its line end.
    pub header: Vec<u8>,
    /// The `.pcf`, if there was one.
    pub pcf: Option<Vec<u8>>,
    /// The `.row`, if there was one.
    pub row: Option<Vec<u8>>,
}

impl Originals {
    /// The limit of a side file. A `.row` that names 16 million threads and their CPUs still fits.
    pub const MAX_BYTES: u64 = 768 << 20;
}

/// A trace's shape and names.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The name of the file that it was first read from.
    pub source: String,
    /// The header's date, as written.
    pub date: String,
    /// The header's duration. Records may pass it.
    pub duration_ns: i64,
    /// The nanoseconds in one of the file's time units. Rows are always in nanoseconds.
    pub unit_ns: i64,
    /// The declared threads and nodes. Records may name others.
    pub topology: Topology,
    /// The labels of states, types and values.
    pub labels: Labels,
    /// The nodes' names, as far as known.
    pub hosts: Vec<String>,
    /// The threads' names in the order of [`Topology::threads`], as far as known.
    pub thread_names: Vec<String>,
    /// The user's word on how types form calls.
    pub call_styles: BTreeMap<i64, CallStyle>,
    /// The text that all this was read from; none if it was rebuilt from rows.
    pub originals: Option<Originals>,
}

impl Trace {
    /// The place of a rank's machine in [`hosts`](Self::hosts), if it has a name.
    #[inline]
    pub fn host_index(&self, app: i32, rank: i32) -> Option<usize> {
        let index = self.topology.task(app, rank)?.node.checked_sub(1)? as usize;
        self.hosts.get(index).is_some_and(|host| !host.is_empty()).then_some(index)
    }

    /// The name of a rank's machine.
    #[inline]
    pub fn host(&self, app: i32, rank: i32) -> Option<&str> {
        self.host_index(app, rank).map(|index| self.hosts[index].as_str())
    }

    /// A thread's name, or `app.rank.thread`.
    pub fn thread_name(&self, place: Place) -> Cow<'_, str> {
        match self.topology.thread_index(place).and_then(|index| self.thread_names.get(index)) {
            Some(name) if !name.is_empty() => Cow::Borrowed(name),
            _ => Cow::Owned(format!("{}.{}.{}", place.app, place.rank, place.thread)),
        }
    }
}
