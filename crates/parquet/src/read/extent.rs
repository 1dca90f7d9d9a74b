//! The bounds of some rows, by which a selection can skip them.

use parquet::file::statistics::Statistics;
use tracecvt_model::{Column, Kind, Ranges, Selection};

use super::{
    frame::{Frame, is_record},
    group::GroupId,
};

const ANY: (i64, i64) = (i64::MIN, i64::MAX);

/// The least and the greatest value of what selections test, over rows of one kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub(super) time: (i64, i64),
    /// A call with no exit lasts for ever.
    pub(super) longest: i64,
    pub(super) rank: (i64, i64),
    pub(super) event_type: (i64, i64),
}

impl Extent {
    /// From a row group's statistics, which only a file's checksum makes trustworthy.
    pub(super) fn of_group(group: &GroupId) -> Extent {
        let bounds = |column| {
            let statistics = group
                .chunk(column)?
                .statistics()
                .filter(|found| found.null_count_opt() == Some(0))?;
            match statistics {
                Statistics::Int32(ints) => {
                    Some(((*ints.min_opt()?).into(), (*ints.max_opt()?).into()))
                }
                Statistics::Int64(ints) => Some((*ints.min_opt()?, *ints.max_opt()?)),
                _ => None,
            }
        };
        let [time, duration, rank, event_type] =
            [Column::TimeNs, Column::DurationNs, Column::Rank, Column::Type]
                .map(|column| bounds(column).unwrap_or(ANY));
        Extent { time, longest: duration.1, rank, event_type }
    }

    pub(super) fn of_row(frame: &Frame, row: usize) -> Extent {
        let [time, duration, rank, event_type] =
            [Column::TimeNs, Column::DurationNs, Column::Rank, Column::Type]
                .map(|column| frame[column].get(row).map_or(ANY, |cell| (cell, cell)));
        Extent { time, longest: duration.1, rank, event_type }
    }

    /// Makes `all` cover these rows too.
    pub(super) fn widen(self, all: &mut Option<Extent>) {
        let span = |one: (i64, i64), other: (i64, i64)| (one.0.min(other.0), one.1.max(other.1));
        let known = all.unwrap_or(self);
        *all = Some(Extent {
            time: span(known.time, self.time),
            longest: known.longest.max(self.longest),
            rank: span(known.rank, self.rank),
            event_type: span(known.event_type, self.event_type),
        });
    }

    /// Whether any of the rows may be selected, or count towards one that is.
    pub(super) fn may_match(&self, kind: Kind, selection: &Selection) -> bool {
        let overlaps = |ranges: &Option<Ranges>, (min, max)| {
            ranges.as_ref().is_none_or(|ranges| ranges.overlaps(min, max))
        };
        let lasts = matches!(kind, Kind::State | Kind::Call);
        let latest = match self.longest {
            i64::MAX if lasts => i64::MAX,
            longest if lasts => self.time.1.saturating_add(longest.max(0)),
            _ => self.time.1,
        };
        // The self time of a clipped call depends on the short calls inside it.
        let may_be_short = !lasts || kind == Kind::Call && selection.has_window();
        let in_window = selection.start.is_none_or(|start| latest >= start)
            && selection.end.is_none_or(|end| self.time.0 < end);
        selection.kinds.contains(kind)
            && (!is_record(kind)
                || in_window
                    && overlaps(&selection.ranks, self.rank)
                    && (matches!(kind, Kind::State | Kind::Message)
                        || overlaps(&selection.types, self.event_type))
                    && (may_be_short
                        || selection.min_duration.is_none_or(|least| self.longest >= least)))
    }
}
