//! Measures each trace's useful work: the time in Running states, and the counters read in them.

use std::{path::Path, sync::Mutex};

use tracecvt_flow::{Run, Sorter, lock, run_in_order, unshare};
use tracecvt_model::{Batch, Contents, Kind, Place, Result, Trace};

use super::marks::{Mark, RUNNING, What, push_readings, thread_of};

/// One trace's useful work, and what speaks against trusting it.
#[derive(Debug, Default)]
pub(super) struct Useful {
    /// How many states there are, of any number.
    pub(super) states: u64,
    /// The earliest and the latest time of any state or event.
    pub(super) span: Option<(i64, i64)>,
    /// The Running states that end before they begin.
    pub(super) backwards: u64,
    /// The Running states that begin inside another of their thread.
    pub(super) overlapping: u64,
    /// The Running states of threads that the header lacks.
    pub(super) undeclared: u64,
    /// The declared threads, in order.
    pub(super) threads: Vec<Thread>,
    /// Instructions and cycles.
    pub(super) counters: [Counter; 2],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Thread {
    /// Whether the table has a trace of it; known only where the table may be a selection.
    pub(super) present: bool,
    pub(super) running_ns: u64,
    running_until: i64,
    last_read: [i64; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counter {
    /// How many readings count.
    pub(super) readings: u64,
    pub(super) useful: i128,
    /// The useful readings that are negative or have wrapped around.
    pub(super) absurd: u64,
}

impl Useful {
    fn widen(&mut self, first: i64, last: i64) {
        let known = self.span.unwrap_or((first, last));
        self.span = Some((known.0.min(first), known.1.max(last)));
    }

    fn sweep(&mut self, mark: &Mark) {
        let thread = &mut self.threads[mark.thread as usize];
        match mark.what {
            What::Present => thread.present = true,
            What::Running { end } => {
                self.overlapping += u64::from(mark.time < thread.running_until);
                thread.running_ns = thread.running_ns.saturating_add(end.abs_diff(mark.time));
                thread.running_until = thread.running_until.max(end);
                thread.present = true;
            }
            What::Readings(values) => {
                let counters = self.counters.iter_mut().zip(&mut thread.last_read);
                for ((counter, last_read), value) in counters.zip(values) {
                    let Some(value) = value else { continue };
                    if mark.time > *last_read && mark.time <= thread.running_until {
                        counter.readings += 1;
                        counter.useful += i128::from(value);
                        counter.absurd += u64::from(value < 0);
                    }
                    *last_read = mark.time;
                }
            }
        }
    }
}

/// Gathers the [`Useful`] work of all traces.
pub(super) struct UsefulWork {
    traces: Vec<Mutex<Useful>>,
    /// A table that may be a selection has only the threads that show in it.
    marks_presence: bool,
    sorter: Sorter<Mark>,
    runs: Mutex<Vec<Run<Mark>>>,
}

impl UsefulWork {
    pub(super) fn new(contents: &Contents, temp_dir: &Path) -> Self {
        UsefulWork {
            traces: contents.traces.iter().map(|_| Mutex::default()).collect(),
            marks_presence: !contents.whole,
            sorter: Sorter::new(temp_dir),
            runs: Mutex::default(),
        }
    }

    /// Takes a batch, on any thread. The result goes to [`keep`](Self::keep), in input order.
    pub(super) fn add(&self, index: usize, trace: &Trace, batch: &Batch) -> Result<Run<Mark>> {
        let mut marks = Vec::with_capacity(batch.states.len() + batch.events.lines().len());
        push_readings(&mut marks, index as u32, &trace.topology, batch);
        let mark = |place, time, what| {
            Some(Mark::of_state(index as u32, thread_of(&trace.topology, place)?, time, what))
        };
        let (mut backwards, mut undeclared) = (0, 0);
        for state in &batch.states {
            backwards += u64::from(state.state == RUNNING && state.end < state.begin);
            if state.state == RUNNING && state.end > state.begin {
                match mark(state.place, state.begin, What::Running { end: state.end }) {
                    Some(mark) => marks.push(mark),
                    None => undeclared += 1,
                }
            }
        }
        if self.marks_presence {
            let mut seen = foldhash::HashSet::default();
            let states = batch.states.iter().map(|state| (state.place, state.begin));
            let all = states.chain(locations(batch).map(|place| (place, 0)));
            let firsts = all.filter(|(place, _)| seen.insert(place.thread_key()));
            marks.extend(firsts.filter_map(|(place, time)| mark(place, time, What::Present)));
        }
        let times = batch.states.iter().flat_map(|state| [state.begin, state.end]);
        let times = times.chain(batch.events.lines().iter().map(|line| line.time));
        let (first, last) = times
            .fold((i64::MAX, i64::MIN), |(first, last), time| (first.min(time), last.max(time)));
        let mut useful = lock(&self.traces[index]);
        useful.states += batch.states.len() as u64;
        useful.backwards += backwards;
        useful.undeclared += undeclared;
        if first <= last {
            useful.widen(first, last);
        }
        drop(useful);
        self.sorter.spill(&mut marks)
    }

    pub(super) fn keep(&self, run: Run<Mark>) {
        lock(&self.runs).push(run);
    }

    /// The useful work of each trace.
    pub(super) fn finish(self, contents: &Contents) -> Result<Vec<Useful>> {
        let idle = Thread {
            present: !self.marks_presence,
            running_ns: 0,
            running_until: i64::MIN,
            last_read: [i64::MIN; 2],
        };
        let mut traces = Vec::from_iter(self.traces.into_iter().map(unshare));
        for (useful, trace) in traces.iter_mut().zip(&contents.traces) {
            useful.threads = vec![idle; trace.topology.thread_count()];
        }
        let mut slices = self.sorter.into_slices(unshare(self.runs))?.into_iter();
        run_in_order(
            || Ok(slices.next()),
            |_: &mut (), slice, _| slice.load(),
            |marks| {
                marks.iter().for_each(|mark| traces[mark.trace as usize].sweep(mark));
                Ok(())
            },
        )?;
        Ok(traces)
    }
}

fn locations(batch: &Batch) -> impl Iterator<Item = Place> {
    let rows = batch.facts.rows().filter(|row| row.kind() == Kind::Location);
    rows.map(|row| row.fact()).filter_map(|fact| {
        Some(Place { cpu: -1, app: fact.app?, rank: fact.rank?, thread: fact.thread? })
    })
}
