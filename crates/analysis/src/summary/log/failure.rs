//! What failed first, and which ranks followed.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracecvt_model::Fact;

use crate::report::rank_list;

/// How a job failed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Failure {
    /// The first report of a cause; if there is none, the first sign of the job's end.
    pub(crate) first: FailureReport,
    /// Whether `first` is a cause. If not, the log does not say what began the failure.
    pub(crate) is_cause: bool,
    /// The rank that failed first; null where the log does not say.
    pub(crate) rank: Option<i32>,
    /// The start of the last other line from that rank.
    pub(crate) last_line: Option<String>,
    /// The further ranks that report a cause of their own, as `--ranks` takes them.
    pub(crate) also_failed: Option<String>,
    /// The ranks that report only a consequence, such as being killed. If `rank` is null, the
    /// first may be among them.
    pub(crate) followed: Option<String>,
}

/// One `failure` row.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct FailureReport {
    /// What happened, such as `abort`, `signal` or `time limit`.
    pub(crate) name: String,
    /// The cause in a few words.
    pub(crate) label: Option<String>,
    /// The code, status or signal.
    pub(crate) value: Option<i64>,
    /// The machine.
    pub(crate) host: Option<String>,
    /// The report as the log has it.
    pub(crate) text: Option<String>,
    /// Its byte position in the log.
    pub(crate) source_offset: Option<i64>,
}

/// Causes come first, then the source's order. A report about several ranks has a row for each.
type Precedence = (bool, i64, Option<i32>);

#[derive(Default)]
pub(super) struct Failures {
    first: Option<(Precedence, FailureReport)>,
    /// For each rank with a failure, the offset of its first cause.
    ranks: HashMap<i32, Option<i64>>,
}

impl Failures {
    pub(super) fn add(&mut self, offset: i64, fact: &Fact<'_>) {
        let is_cause = fact.category == Some("cause");
        if let Some(rank) = fact.rank {
            let cause = self.ranks.entry(rank).or_default();
            *cause = cause.iter().copied().chain(is_cause.then_some(offset)).min();
        }
        let precedence = (!is_cause, offset, fact.rank);
        if self.first.as_ref().is_none_or(|(known, _)| precedence < *known) {
            let report = FailureReport {
                name: fact.name.to_owned(),
                label: fact.label.map(str::to_owned),
                value: fact.value,
                host: fact.host.map(str::to_owned),
                text: fact.text.map(str::to_owned),
                source_offset: fact.source_offset,
            };
            self.first = Some((precedence, report));
        }
    }

    pub(super) fn finish(self, last_line: impl Fn(i32) -> Option<String>) -> Option<Failure> {
        let ((is_consequence, offset, rank), first) = self.first?;
        // One report that names several ranks does not say which was first.
        let named = self.ranks.values().filter(|&&cause| cause == Some(offset)).count();
        let rank = rank.filter(|_| !is_consequence && named == 1);
        let list = |with_cause: bool| {
            let others = self.ranks.iter().filter(|&(&other, _)| Some(other) != rank);
            let wanted = others.filter(|(_, cause)| cause.is_some() == with_cause);
            Some(rank_list(wanted.map(|(&rank, _)| rank))).filter(|list| !list.is_empty())
        };
        Some(Failure {
            first,
            is_cause: !is_consequence,
            rank,
            last_line: rank.and_then(last_line),
            also_failed: list(true),
            followed: list(false),
        })
    }
}
