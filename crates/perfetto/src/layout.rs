//! The numbers of processes and tracks, which decide the order in which Perfetto lists them.
//!
//! Each slice track is a thread to Perfetto: JSON has no other kind, and under a process only
//! threads keep a given order.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;
use tracecvt_flow::Target;
use tracecvt_model::{Error, EventType, Kind, Result, Trace};

use crate::{
    canvas::{Canvas, CounterGroup, Track},
    names::Names,
    registry::{Owner, RankNotes, Registry, Subject, SubjectId, ThreadId, TypeId, TypeRole},
};

/// Thread ids are 32-bit, and half of them are left for overlapping slices.
pub(crate) const MAX_TRACKS: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub(crate) struct ThreadInfo {
    pub owner: Owner,
    pub pid: u32,
    /// Its place among all owners, sorted.
    position: u32,
}

pub(crate) struct TypeInfo<'a> {
    pub trace: &'a Trace,
    pub number: i64,
    pub declared: Option<&'a EventType>,
    pub role: TypeRole,
}

pub(crate) struct Layout<'a> {
    pub names: Names<'a>,
    /// Whether the selection drops calls and keeps their events, which are then not wanted.
    pub hides_lone_call_events: bool,
    traces: &'a [Arc<Trace>],
    types: Vec<TypeInfo<'a>>,
    threads: Vec<ThreadInfo>,
    sorted_threads: Vec<ThreadId>,
    notes: HashMap<ThreadId, RankNotes>,
    /// Those in use, sorted: the slice tracks' and then the counters'.
    subjects: Vec<Subject>,
    /// For each id, its place in `subjects`.
    slots: Vec<u32>,
    slice_slots: u32,
    /// The owners' positions with the slots that they use, sorted.
    tracks: Vec<(u32, u32)>,
    first_tid: u32,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(registry: Registry, target: &'a Target) -> Result<Self> {
        let Registry { owners, subjects: all_subjects, types, tracks, notes, .. } = registry;
        let traces = target.contents.traces.as_slice();

        let mut threads = Vec::from_iter(owners.into_iter().map(|owner| ThreadInfo {
            owner,
            pid: 0,
            position: 0,
        }));
        let mut sorted_threads = Vec::from_iter(0..threads.len() as ThreadId);
        sorted_threads.sort_unstable_by_key(|&id| threads[id as usize].owner);
        // Perfetto shows the pid after the name, so it ends in the rank where it can.
        let first_pid = 10u32.pow(threads.len().max(10).ilog10() + 1);
        let (mut pid, mut previous) = (first_pid - 1, Owner { trace: 0, rank: None, thread: None });
        for (position, &id) in sorted_threads.iter().enumerate() {
            let thread = &mut threads[id as usize];
            pid += u32::from(!thread.owner.shares_process(previous));
            (thread.pid, thread.position, previous) = (pid, position as u32, thread.owner);
        }

        let mut is_used = vec![false; all_subjects.len()];
        tracks.iter().for_each(|&(_, subject)| is_used[subject as usize] = true);
        let mut used =
            Vec::from_iter(all_subjects.into_iter().zip(0..).filter(|&(_, id)| is_used[id]));
        used.sort_unstable();
        let mut slots = vec![0; is_used.len()];
        used.iter().zip(0..).for_each(|((_, id), slot)| slots[*id] = slot);
        let subjects = Vec::from_iter(used.into_iter().map(|(subject, _)| subject));
        let slice_slots = subjects.partition_point(|subject| !subject.is_counter());
        if threads.len().saturating_mul(slice_slots) > MAX_TRACKS as usize / 2 {
            return Err(too_many_tracks());
        }
        let place = |(thread, subject): (ThreadId, SubjectId)| {
            (threads[thread as usize].position, slots[subject as usize])
        };
        let mut tracks = Vec::from_iter(tracks.into_iter().map(place));
        tracks.sort_unstable();

        let selection = &target.selection;
        Ok(Layout {
            names: Names::new(
                traces,
                threads.iter().map(|thread| thread.owner),
                types.keys().copied(),
            ),
            hides_lone_call_events: selection.min_duration.is_some()
                && selection.kinds.contains(Kind::Call),
            traces,
            types: Vec::from_iter(types.into_iter().map(|((index, number), role)| {
                let trace = &*traces[index as usize];
                TypeInfo { trace, number, declared: trace.labels.types.get(&number), role }
            })),
            threads,
            sorted_threads,
            notes,
            subjects,
            slots,
            slice_slots: slice_slots as u32,
            tracks,
            first_tid: 2 * first_pid,
        })
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.len()
    }

    pub(crate) fn type_count(&self) -> usize {
        self.types.len()
    }

    pub(crate) fn thread(&self, thread: ThreadId) -> &ThreadInfo {
        &self.threads[thread as usize]
    }

    /// The trace of a thread that has states, events, calls or messages.
    pub(crate) fn trace(&self, thread: ThreadId) -> &'a Trace {
        &self.traces[self.thread(thread).owner.trace as usize]
    }

    pub(crate) fn event_type(&self, id: TypeId) -> &TypeInfo<'a> {
        &self.types[id as usize]
    }

    pub(crate) fn subject(&self, id: SubjectId) -> &Subject {
        &self.subjects[self.slots[id as usize] as usize]
    }

    /// The number of a thread's slice track.
    pub(crate) fn track_number(&self, thread: ThreadId, subject: SubjectId) -> u32 {
        self.thread(thread).position * self.slice_slots + self.slots[subject as usize]
    }

    /// The first number that is free for tracks of overlapping slices.
    pub(crate) fn first_spare_track(&self) -> u32 {
        self.threads.len() as u32 * self.slice_slots
    }

    pub(crate) fn track(&self, thread: ThreadId, number: u32) -> Track {
        Track { pid: self.thread(thread).pid, tid: self.first_tid + number, number }
    }

    /// A thread's counters. Their numbers follow the group's own.
    pub(crate) fn counter_group(&self, thread: ThreadId) -> CounterGroup {
        let ThreadInfo { pid, position, .. } = *self.thread(thread);
        let counters = self.subjects.len() as u64 - u64::from(self.slice_slots);
        CounterGroup { pid, number: u64::from(position) * (counters + 1) }
    }

    /// A counter's place in its group, from 1.
    pub(crate) fn counter_slot(&self, subject: SubjectId) -> u32 {
        self.slots[subject as usize] - self.slice_slots + 1
    }

    /// Declares the processes and tracks of the owners at `positions`.
    pub(crate) fn declare(&self, positions: Range<usize>, canvas: &mut impl Canvas) {
        let first =
            self.tracks.partition_point(|&(position, _)| (position as usize) < positions.start);
        let mut tracks = self.tracks[first..].iter().peekable();
        for position in positions {
            let id = self.sorted_threads[position];
            let ThreadInfo { owner, pid, .. } = *self.thread(id);
            if position == 0 || self.thread(self.sorted_threads[position - 1]).pid != pid {
                canvas.declare_process(pid, &self.names.process(owner, self.notes.get(&id)));
            }
            let (group, mut has_group) = (self.counter_group(id), false);
            while let Some(&(_, slot)) = tracks.next_if(|track| track.0 as usize == position) {
                let subject = &self.subjects[slot as usize];
                if !subject.is_counter() {
                    let track = self.track(id, position as u32 * self.slice_slots + slot);
                    canvas.declare_track(track, &self.names.track(owner, subject));
                    continue;
                }
                if !std::mem::replace(&mut has_group, true) {
                    canvas.declare_counter_group(group, &self.names.counter_group(owner));
                }
                canvas.declare_counter(
                    group,
                    slot - self.slice_slots + 1,
                    &self.names.subject(owner, subject),
                );
            }
        }
    }
}

pub(crate) fn too_many_tracks() -> Error {
    Error::input("the timeline needs more tracks than Perfetto's 32-bit thread ids can number")
        .with_hint("--ranks or --types selects fewer")
}
