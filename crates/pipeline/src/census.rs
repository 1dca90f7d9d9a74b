//! What passed through a run: enough for its closing line, and to explain an empty selection.

use std::collections::BTreeSet;

use tracecvt_model::{Batch, Column, Contents, Kind, Kinds, Ranges, Selection, format_time};

const TYPES_SHOWN: usize = 12;
const TYPES_KEPT: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Census {
    /// The selected rows.
    rows: [u64; Kind::ALL.len()],
    /// What was read, whether selected or not.
    kinds: BTreeSet<Kind>,
    types: BTreeSet<i64>,
    last_time: Option<i64>,
    last_rank: Option<i64>,
}

impl Census {
    pub(crate) fn survey(&mut self, batch: &Batch) {
        self.kinds.extend(
            Kind::ALL
                .into_iter()
                .zip(batch.row_counts())
                .filter(|(_, rows)| *rows > 0)
                .map(|(kind, _)| kind),
        );
        self.types.extend(batch.events.types());
        self.last_time = batch.facts.rows().filter_map(|row| row.int(Column::TimeNs)).max();
        self.last_rank = batch.facts.rows().filter_map(|row| row.int(Column::Rank)).max();
    }

    pub(crate) fn count_selected(&mut self, batch: &Batch) {
        self.rows = batch.row_counts();
    }

    pub(crate) fn merge(&mut self, other: Census) {
        self.rows.iter_mut().zip(other.rows).for_each(|(total, rows)| *total += rows);
        self.kinds.extend(other.kinds);
        self.types.extend(
            other
                .types
                .into_iter()
                .take_while(|_| self.types.len() < TYPES_KEPT)
                .collect::<Vec<_>>(),
        );
        self.last_time = self.last_time.max(other.last_time);
        self.last_rank = self.last_rank.max(other.last_rank);
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows.iter().sum()
    }

    pub(crate) fn lacks_type(&self, event_type: i64) -> bool {
        self.types.len() < TYPES_KEPT && !self.types.contains(&event_type)
    }

    /// A message, if the selection kept none of the rows that it was meant to choose among.
    pub(crate) fn nothing_selected(
        &self,
        selection: &Selection,
        contents: &Contents,
    ) -> Option<String> {
        let context = [Kind::Location, Kind::Communicator, Kind::Setting, Kind::Raw];
        let mut meant = context.into_iter().fold(selection.kinds, Kinds::without);
        if selection.types.is_some() {
            meant = meant
                .intersection([Kind::Event, Kind::Call, Kind::Definition].into_iter().collect());
        }
        if selection.min_duration.is_some() {
            meant = meant.intersection([Kind::State, Kind::Call].into_iter().collect());
        }
        let meant = if meant == Kinds::NONE { selection.kinds } else { meant };
        if selection.is_everything() || meant.iter().any(|kind| self.rows[kind as usize] > 0) {
            return None;
        }
        Some(format!(
            "the selection matches nothing; the input has {}. `tracecvt info` tells more",
            self.holdings(contents)
        ))
    }

    fn holdings(&self, contents: &Contents) -> String {
        let traces = contents.traces.iter();
        let ranks = traces.clone().flat_map(|trace| {
            (0..trace.topology.app_count()).map(|app| trace.topology.tasks_of(app as i32).len())
        });
        let last_rank = ranks.map(|ranks| ranks as i64 - 1).max().max(self.last_rank);
        let last_time = traces.map(|trace| trace.duration_ns).max().max(self.last_time);
        let mut parts =
            vec![last_time.map_or("no times".into(), |ns| {
                format!("times from 0 to {}", format_time(ns.into()))
            })];
        parts.push(last_rank.map_or("no ranks".into(), |rank| format!("ranks 0-{rank}")));
        // A table's reader skips what is not selected, and then this census is not whole.
        if !contents.has_calls {
            parts.push(format!(
                "rows of the kinds {}",
                Vec::from_iter(self.kinds.iter().map(|kind| kind.name())).join(",")
            ));
            if !self.types.is_empty() {
                let more = if self.types.len() > TYPES_SHOWN { ",…" } else { "" };
                parts.push(format!(
                    "events of the types {}{more}",
                    Ranges::from_iter(self.types.iter().copied().take(TYPES_SHOWN))
                ));
            }
        }
        parts.join(", ")
    }
}
