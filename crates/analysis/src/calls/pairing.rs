//! Pairs the marks of one slice of time, knowing nothing of the slices before it.

use foldhash::HashMap;
use tracecvt_model::{Call, Error, Result};

use super::{
    Lane, lane,
    marks::{CALLER_LINE, Mark, Role},
};

const MPI_TYPES: std::ops::RangeInclusive<i64> = 50000001..=50000005;
const MPI_COLLECTIVE: i64 = 50000002;

/// A call site: a caller type and its value.
pub(super) type Site = (i64, i128);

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
    pub(super) lane: Lane,
    /// The time in its finished outermost calls.
    pub(super) inner_ns: i64,
    /// The exit that ends it, and the outer call with it.
    pub(super) exit: Option<i64>,
}

pub(super) struct LocalCall {
    /// Its depth counts from the stretch.
    pub(super) entered: Entered,
    pub(super) stretch: usize,
    parent: Option<usize>,
}

#[derive(Default)]
pub(super) struct Pairing {
    /// In order of entry.
    pub(super) calls: Vec<LocalCall>,
    pub(super) stretches: Vec<Stretch>,
    lanes: HashMap<Lane, LaneState>,
    instants: HashMap<(i32, i32, i32), Instant>,
}

#[derive(Default)]
struct LaneState {
    innermost: Option<usize>,
    stretch: Option<usize>,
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

    fn step(&mut self, mark: &Mark, replaces: bool) -> Result<()> {
        let (lane, value) = (lane(mark.place, mark.event_type), mark.value());
        let state = self.lanes.entry(lane).or_default();
        let mut stretch_of = |state: &mut LaneState| {
            *state.stretch.get_or_insert_with(|| {
                self.stretches.push(Stretch { lane, inner_ns: 0, exit: None });
                self.stretches.len() - 1
            })
        };
        let mut stretch = stretch_of(state);
        if value == 0 || replaces {
            if let Some(index) = state.innermost {
                let duration = self.calls[index].entered.exit(mark.time)?;
                state.innermost = self.calls[index].parent;
                let outer = match state.innermost {
                    Some(parent) => &mut self.calls[parent].entered.inner_ns,
                    None => &mut self.stretches[stretch].inner_ns,
                };
                *outer = outer.saturating_add(duration);
            } else {
                state.stretch = None;
                let ended = std::mem::replace(&mut stretch, stretch_of(state));
                self.stretches[ended].exit = Some(mark.time);
            }
        }
        if value == 0 {
            return Ok(());
        }
        let index = self.calls.len();
        let parent = state.innermost.replace(index);
        let call = Call {
            offset: mark.offset,
            pair: mark.pair as i32,
            place: mark.place,
            time: mark.time,
            event_type: mark.event_type,
            value,
            depth: parent.map_or(0, |parent| self.calls[parent].entered.call.depth + 1),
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
        let is_line =
            |site: Option<Site>| site.is_some_and(|(caller_type, _)| caller_type == CALLER_LINE);
        let site = Some((mark.event_type, mark.value()));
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
