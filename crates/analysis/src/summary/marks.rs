//! The Running states and counter readings of a trace, in a form that sorts on disk.
//!
//! Whether a reading counts depends on a state that may stand anywhere in the input. So both
//! are put aside, and swept in order of time at the end.

use tracecvt_flow::{Spill, put_int, take_int};
use tracecvt_model::{Batch, Place, Topology};

/// The state in which a thread computes.
pub(super) const RUNNING: i64 = 1;
/// The event types of instructions and of cycles.
pub(super) const COUNTERS: [i64; 2] = [42000050, 42000059];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    pub(super) trace: u32,
    /// The place among the trace's threads.
    pub(super) thread: u32,
    pub(super) time: i64,
    offset: i64,
    /// The place in the line. States have the last, since no reading at their begin is theirs.
    position: u32,
    pub(super) what: What,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum What {
    /// Only that the thread is in the table.
    #[default]
    Present,
    /// The begin of a Running state that has a length.
    Running { end: i64 },
    /// The low 64 bits of neighbouring readings of the [`COUNTERS`].
    Readings([Option<i64>; 2]),
}

impl Mark {
    pub(super) fn of_state(trace: u32, thread: u32, time: i64, what: What) -> Self {
        Mark { trace, thread, time, offset: i64::MAX, position: u32::MAX, what }
    }
}

/// Adds the readings of a batch's declared threads to `marks`.
pub(super) fn push_readings(marks: &mut Vec<Mark>, trace: u32, topology: &Topology, batch: &Batch) {
    let types = batch.events.types();
    let wanted = COUNTERS.map(|counter| types.iter().position(|&known| known == counter));
    if wanted == [None; 2] {
        return;
    }
    let wanted = wanted.map(|index| index.unwrap_or(usize::MAX));
    for (line, pairs) in batch.events.iter() {
        let first_of_line = marks.len();
        for pair in pairs.iter().filter(|pair| wanted.contains(&pair.type_index())) {
            let Some(thread) = thread_of(topology, line.place) else { break };
            let (counter, position) =
                (usize::from(pair.type_index() == wanted[1]), pair.position());
            // Only neighbours share a mark: no other reading can then belong between them.
            if let Some(last) = marks[first_of_line..].last_mut()
                && last.position + 1 == position
                && let What::Readings(values) = &mut last.what
                && values[counter].is_none()
            {
                values[counter] = Some(pair.bits());
                continue;
            }
            let mut values = [None; 2];
            values[counter] = Some(pair.bits());
            let what = What::Readings(values);
            marks.push(Mark {
                trace,
                thread,
                time: line.time,
                offset: line.offset,
                position,
                what,
            });
        }
    }
}

pub(super) fn thread_of(topology: &Topology, place: Place) -> Option<u32> {
    topology.thread_index(place).map(|index| index as u32)
}

const PRESENT: i64 = 0;
const BEGIN: i64 = 4;

impl Spill for Mark {
    type Key = (u32, i64, i64, u32, u32);

    #[inline]
    fn key(&self) -> Self::Key {
        (self.trace, self.time, self.offset, self.position, self.thread)
    }

    fn write(&self, previous: &Self, out: &mut Vec<u8>) {
        // The tags of readings lie between the other two, with a bit for each counter.
        let tag = match self.what {
            What::Present => PRESENT,
            What::Readings([first, second]) => {
                i64::from(first.is_some()) | i64::from(second.is_some()) << 1
            }
            What::Running { .. } => BEGIN,
        };
        put_int(out, i64::from(self.trace) << 3 | tag);
        put_int(out, self.thread.into());
        put_int(out, self.time.wrapping_sub(previous.time));
        match self.what {
            What::Present => {}
            What::Running { end } => put_int(out, end - self.time),
            What::Readings(values) => {
                put_int(out, self.offset);
                put_int(out, self.position.into());
                values.into_iter().flatten().for_each(|value| put_int(out, value));
            }
        }
    }

    fn read(previous: &Self, input: &mut &[u8]) -> Self {
        let head = take_int(input);
        let (trace, thread) = ((head >> 3) as u32, take_int(input) as u32);
        let time = previous.time.wrapping_add(take_int(input));
        let what = match head & 7 {
            PRESENT => What::Present,
            BEGIN => What::Running { end: time + take_int(input) },
            tag => {
                let (offset, position) = (take_int(input), take_int(input) as u32);
                let what =
                    What::Readings([1, 2].map(|bit| (tag & bit != 0).then(|| take_int(input))));
                return Mark { trace, thread, time, offset, position, what };
            }
        };
        Mark::of_state(trace, thread, time, what)
    }
}
