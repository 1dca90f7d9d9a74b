//! Pairs the marks of one slice of time, knowing nothing of the slices before it.

use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;
use tracecvt_model::{Call, Error, Labels, Result};

use super::{
    Lane, lane,
    marks::{CALLER_FUNCTION, CALLER_LINE, Mark, Role},
};

const MPI_TYPES: std::ops::RangeInclusive<i64> = 50000001..=50000005;
const MPI_COLLECTIVE: i64 = 50000002;

/// Where a call was made: a labelled value of a caller type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Site {
    is_line: bool,
    value: i64,
}

impl Site {
    pub(super) fn label(self, labels: &Labels) -> &str {
        let caller_type = if self.is_line { CALLER_LINE } else { CALLER_FUNCTION };
        labels.value_label(caller_type, self.value.into()).unwrap_or_default()
    }
}

/// A call from its enter on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entered {
    pub(super) call: Call,
    pub(super) site: Option<Site>,
    /// The time in the finished calls directly inside it.
    pub(super) inner_ns: i64,
}

impl Entered {
    /// Ends the call, and returns its duration.
    pub(super) fn exit(&mut self, time: i64) -> Result<i64> {
        let duration = time.checked_sub(self.call.time).ok_or_else(|| {
            Error::input("a call's duration does not fit in 64 bits of nanoseconds")
        })?;
        self.call.duration = Some(duration);
        self.call.self_ns = Some(duration - self.inner_ns);
        Ok(duration)
    }
}

/// A lane's calls between two exits of calls from earlier slices. They share an outer call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    /// Its place among [`Pairing::lanes`].
    pub(super) lane: u32,
    /// The time in its finished outermost calls.
    pub(super) inner_ns: i64,
    /// The exit that ends it, and the outer call with it.
    pub(super) exit: Option<i64>,
}

pub(super) struct LocalCall {
    /// Its depth counts from the stretch.
    pub(super) entered: Entered,
    pub(super) stretch: u32,
    parent: Option<u32>,
}

#[derive(Default)]
pub(super) struct Pairing {
    /// In order of entry.
    pub(super) calls: Vec<LocalCall>,
    pub(super) stretches: Vec<Stretch>,
    lanes: IndexMap<Lane, LaneState, RandomState>,
    instants: HashMap<(i32, i32, i32), Instant>,
}

#[derive(Default)]
struct LaneState {
    innermost: Option<u32>,
    stretch: Option<u32>,
}

impl LaneState {
    /// The lane's current stretch, begun now if the last one has ended.
    fn stretch(&mut self, lane: u32, stretches: &mut Vec<Stretch>) -> u32 {
        *self.stretch.get_or_insert_with(|| {
            stretches.push(Stretch { lane, inner_ns: 0, exit: None });
            stretches.len() as u32 - 1
        })
    }
}

/// What a thread did at its latest time: an MPI enter and its caller and size come in any order.
#[derive(Default)]
struct Instant {
    time: i64,
    mpi_call: Option<usize>,
    site: Option<Site>,
    size: Option<i64>,
}

impl Pairing {
    /// `replacing` holds the types that were guessed to nest, and do not.
    pub(super) fn of(marks: &[Mark], replacing: &foldhash::HashSet<i64>) -> Result<Pairing> {
        let mut pairing =
            Pairing { calls: Vec::with_capacity(marks.len() / 2), ..Pairing::default() };
        for mark in marks {
            match mark.role {
                Role::Caller | Role::Size => pairing.annotate(mark),
                Role::Nest => pairing.step(mark, false)?,
                Role::GuessedNest => pairing.step(mark, replacing.contains(&mark.event_type))?,
                Role::Replace => pairing.step(mark, true)?,
            }
        }
        Ok(pairing)
    }

    pub(super) fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.lanes.keys().copied()
    }

    fn step(&mut self, mark: &Mark, replaces: bool) -> Result<()> {
        let value = mark.value();
        let entry = self.lanes.entry(lane(mark.place, mark.event_type));
        let (lane, state) = (entry.index() as u32, entry.or_default());
        if value == 0 || replaces {
            let stretch = state.stretch(lane, &mut self.stretches) as usize;
            let stretch = &mut self.stretches[stretch];
            if let Some(index) = state.innermost {
                let duration = self.calls[index as usize].entered.exit(mark.time)?;
                state.innermost = self.calls[index as usize].parent;
                let outer = match state.innermost {
                    Some(parent) => &mut self.calls[parent as usize].entered.inner_ns,
                    None => &mut stretch.inner_ns,
                };
                *outer = outer.saturating_add(duration);
            } else {
                (stretch.exit, state.stretch) = (Some(mark.time), None);
            }
        }
        if value == 0 {
            return Ok(());
        }
        let (index, stretch) = (self.calls.len(), state.stretch(lane, &mut self.stretches));
        let parent = state.innermost.replace(index as u32);
        let call = Call {
            offset: mark.offset,
            pair: mark.pair as i32,
            place: mark.place,
            time: mark.time,
            event_type: mark.event_type,
            value,
            depth: parent.map_or(0, |parent| self.calls[parent as usize].entered.call.depth + 1),
            ..Call::default()
        };
        let mut entered = Entered { call, site: None, inner_ns: 0 };
        if MPI_TYPES.contains(&mark.event_type) {
            let instant = instant_of(&mut self.instants, mark);
            instant.mpi_call = Some(index);
            entered.site = instant.site.take();
            entered.call.bytes = instant.size.take_if(|_| mark.event_type == MPI_COLLECTIVE);
        }
        self.calls.push(LocalCall { entered, stretch, parent });
        Ok(())
    }

    /// Gives a caller or a size to the MPI call just entered, or keeps it for the next.
    fn annotate(&mut self, mark: &Mark) {
        let instant = instant_of(&mut self.instants, mark);
        let latest = instant.mpi_call.map(|index| &mut self.calls[index].entered);
        let on_its_line =
            |entered: &Entered| entered.call.offset == mark.offset && mark.offset >= 0;
        if mark.role == Role::Size {
            let takes = |entered: &&mut Entered| {
                entered.call.event_type == MPI_COLLECTIVE
                    && (entered.call.bytes.is_none() || on_its_line(entered))
            };
            *latest.filter(takes).map_or(&mut instant.size, |entered| &mut entered.call.bytes) =
                Some(mark.value() as i64);
            return;
        }
        let is_line = |site: Option<Site>| site.is_some_and(|site| site.is_line);
        let site =
            Some(Site { is_line: mark.event_type == CALLER_LINE, value: mark.value() as i64 });
        let improves = |known: Option<Site>| known.is_none() || is_line(site) && !is_line(known);
        match latest {
            Some(entered) if improves(entered.site) || on_its_line(entered) && is_line(site) => {
                entered.site = site
            }
            _ if improves(instant.site) => instant.site = site,
            _ => {}
        }
    }
}

fn instant_of<'a>(
    instants: &'a mut HashMap<(i32, i32, i32), Instant>,
    mark: &Mark,
) -> &'a mut Instant {
    let instant = instants.entry(mark.place.thread_key()).or_default();
    if instant.time != mark.time {
        *instant = Instant { time: mark.time, ..Instant::default() };
    }
    instant
}
