//! What processes, tracks and arguments are called.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;
use tracecvt_model::{Kind, Place, Trace};

use crate::{
    painter::OWN_KEYS,
    registry::{Axis, Owner, RankNotes, Subject, is_hardware_counter},
};

pub(crate) struct Names<'a> {
    traces: &'a [Arc<Trace>],
    /// The digits of the highest application, rank and thread; 0 where that is 0.
    digits: [usize; 3],
    /// By trace and type. No two of a trace are the same, as Perfetto would merge them.
    type_keys: HashMap<(u32, i64), String>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(
        traces: &'a [Arc<Trace>],
        owners: impl Iterator<Item = Owner>,
        types: impl Iterator<Item = (u32, i64)>,
    ) -> Self {
        let highest = owners.fold([0; 3], |highest, owner| {
            let ((app, rank), thread) = (owner.rank.unwrap_or_default(), owner.thread.unwrap_or(0));
            [highest[0].max(app), highest[1].max(rank), highest[2].max(thread)]
        });
        let digits =
            highest.map(|number| number.checked_ilog10().map_or(0, |log| log as usize + 1));

        let mut sharing: HashMap<(u32, String), Vec<i64>> = HashMap::default();
        for (index, number) in types {
            let label = traces[index as usize].labels.type_name(number);
            sharing
                .entry((index, short_label(number, &label).to_owned()))
                .or_default()
                .push(number);
        }
        let mut type_keys = HashMap::default();
        for ((index, label), numbers) in sharing {
            let is_unique = numbers.len() == 1 && !OWN_KEYS.contains(&label.as_str());
            for number in numbers {
                let key = if is_unique { label.clone() } else { format!("{label} ({number})") };
                type_keys.insert((index, number), key);
            }
        }
        Names { traces, digits, type_keys }
    }

    /// Perfetto lists processes by name, so numbers are padded.
    pub(crate) fn process(&self, owner: Owner, notes: Option<&RankNotes>) -> String {
        let trace = self.traces.get(owner.trace as usize);
        let mut name = match trace {
            Some(trace) if self.traces.len() > 1 => format!("{}: ", trace.source),
            _ => String::new(),
        };
        let [app_digits, rank_digits, _] = self.digits;
        if let Some((app, rank)) = owner.rank {
            if app_digits > 0 {
                name += &format!("app {app:0app_digits$} ");
            }
            name += &format!("rank {rank:0rank_digits$}");
            if let Some(host) =
                trace.and_then(|trace| trace.host(app, rank)).or_else(|| notes?.host.as_deref())
            {
                name += &format!(" on {host}");
            }
        } else {
            name += "job";
        }
        match notes.and_then(|notes| notes.failure.as_ref()) {
            Some(failure) => format!("{name} FAILED: {failure}"),
            None => name,
        }
    }

    pub(crate) fn track(&self, owner: Owner, subject: &Subject) -> String {
        self.thread_prefix(owner) + &self.subject(owner, subject)
    }

    pub(crate) fn counter_group(&self, owner: Owner) -> String {
        self.thread_prefix(owner) + "counters"
    }

    /// Empty where each rank has one thread with no name of its own.
    fn thread_prefix(&self, owner: Owner) -> String {
        let (Some((app, rank)), Some(thread)) = (owner.rank, owner.thread) else {
            return String::new();
        };
        let trace = &self.traces[owner.trace as usize];
        let index = trace.topology.thread_index(Place { cpu: -1, app, rank, thread });
        // Extrae's `THREAD 1.3.2` only repeats the numbers, and counts them from 1.
        let is_numbers = |name: &str| {
            name.trim_start_matches("THREAD ").chars().all(|c| c == '.' || c.is_ascii_digit())
        };
        let own_name =
            index.and_then(|index| trace.thread_names.get(index)).filter(|name| !is_numbers(name));
        match (self.digits[2], own_name) {
            (0, None) => String::new(),
            (0, Some(name)) => format!("{name}: "),
            (digits, None) => format!("thread {thread:0digits$}: "),
            (digits, Some(name)) => format!("thread {thread:0digits$} ({name}): "),
        }
    }

    pub(crate) fn subject<'s>(&'s self, owner: Owner, subject: &'s Subject) -> Cow<'s, str> {
        let on = |axis, name: &'static str| match axis {
            Axis::Clock => Cow::Borrowed(name),
            Axis::SourceOrder => Cow::Owned(format!("{name} (source order)")),
        };
        match *subject {
            Subject::Failures(axis) => on(axis, "FAILURES"),
            Subject::States => "states".into(),
            Subject::Mpi => "MPI".into(),
            Subject::Messages => "messages".into(),
            Subject::OpenMp => "OpenMP".into(),
            Subject::Calls(number) | Subject::Counter(number) => {
                self.type_key(owner, number).into()
            }
            Subject::Events => "events".into(),
            Subject::Facts(Kind::Packet, axis) => on(axis, "packets"),
            Subject::Facts(Kind::Setting, axis) => on(axis, "settings"),
            Subject::Facts(Kind::Sample, axis) => on(axis, "pvars"),
            Subject::Facts(kind, axis) => on(axis, kind.name()),
            Subject::BytesSent(axis) => on(axis, "bytes sent"),
            Subject::Pvar(ref name) => name.into(),
        }
    }

    /// What names a type of the owner's trace as a track or an argument.
    pub(crate) fn type_key(&self, owner: Owner, number: i64) -> &str {
        &self.type_keys[&(owner.trace, number)]
    }
}

/// Extrae writes a description after a counter's name: `PAPI_TOT_INS [Instr completed]`.
fn short_label(number: i64, label: &str) -> &str {
    let description = [" [", " ("].iter().filter_map(|opening| label.find(opening)).min();
    description.filter(|_| is_hardware_counter(number)).map_or(label, |start| &label[..start])
}
