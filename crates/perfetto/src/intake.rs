//! Turns one batch into records.

use std::sync::Mutex;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;
use tracecvt_flow::lock;
use tracecvt_model::{Batch, Contents, Kind, Message, Place, Trace, Turn, Warnings};

use crate::{
    facts,
    record::{CallRow, Ends, FactRow, Integer, MessageRow, Record, Row, Unclocked, put_pair},
    registry::{Axis, Owner, RankNotes, Registry, Subject, SubjectId, ThreadId},
    windows::Windows,
};

/// How far some records reach.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reach {
    /// The latest start of anything.
    pub start: i64,
    /// The latest end of anything.
    pub end: i64,
}

impl Reach {
    #[inline]
    pub(crate) fn extend(&mut self, start: i64, end: i64) {
        self.start = self.start.max(start);
        self.end = self.end.max(start).max(end);
    }
}

/// The records of one batch. Their threads are indices into `owners` until they are registered.
pub(crate) struct Intake<'a> {
    registry: &'a Mutex<Registry>,
    owners: IndexSet<Owner, RandomState>,
    sources: IndexSet<&'a str, RandomState>,
    subjects: HashMap<Subject, SubjectId>,
    tracks: HashSet<(ThreadId, SubjectId)>,
    notes: HashMap<ThreadId, RankNotes>,
    pub timed: Vec<Record>,
    pub calls: Vec<Record>,
    pub unclocked: Vec<Unclocked>,
    pub reach: Reach,
    pub warnings: Warnings,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(registry: &'a Mutex<Registry>) -> Self {
        Intake {
            registry,
            owners: IndexSet::default(),
            sources: IndexSet::default(),
            subjects: HashMap::default(),
            tracks: HashSet::default(),
            notes: HashMap::default(),
            timed: Vec::new(),
            calls: Vec::new(),
            unclocked: Vec::new(),
            reach: Reach::default(),
            warnings: Warnings::default(),
        }
    }

    fn owner(&mut self, owner: Owner) -> ThreadId {
        self.owners.insert_full(owner).0 as ThreadId
    }

    fn track(&mut self, trace: u32, place: Place, subject: SubjectId) -> ThreadId {
        let thread = self.owner(Owner::thread(trace, place));
        self.tracks.insert((thread, subject));
        thread
    }

    fn subject(&mut self, thread: ThreadId, subject: Subject) -> SubjectId {
        let register = |subject: &Subject| lock(self.registry).subject(subject.clone());
        let id = *self.subjects.entry(subject).or_insert_with_key(register);
        self.tracks.insert((thread, id));
        id
    }

    fn record(&mut self, time: i64, end: i64, thread: ThreadId, row: Row) -> Record {
        self.reach.extend(time, end);
        if time < 0 {
            self.warnings.count("rows with a negative time, drawn at 0", 1);
        }
        Record { time, thread, track: 0, row }
    }

    fn push(&mut self, time: i64, end: i64, thread: ThreadId, row: Row) {
        let record = self.record(time, end, thread, row);
        self.timed.push(record);
    }

    /// Takes the states, events, messages and calls. `index` is the trace's.
    pub(crate) fn add_trace_rows(
        &mut self,
        batch: &Batch,
        trace: &Trace,
        index: u32,
        windows: &Windows,
    ) {
        self.timed.reserve(batch.states.len() + batch.events.lines().len() + batch.messages.len());
        for state in &batch.states {
            if state.end < state.begin {
                self.warnings.count("states with an end before their begin, drawn as instants", 1);
            }
            let thread = self.track(index, state.place, Subject::STATES);
            self.push(
                state.begin,
                state.end,
                thread,
                Row::State { end: state.end, state: state.state },
            );
        }
        self.add_events(batch, trace, index);
        batch.messages.iter().for_each(|message| self.add_message(message, index, windows));
        self.add_calls(batch, trace, index);
    }

    fn add_events(&mut self, batch: &Batch, trace: &Trace, index: u32) {
        let types: Vec<_> = {
            let mut registry = lock(self.registry);
            batch
                .events
                .types()
                .iter()
                .map(|&number| registry.event_type(index, trace, number))
                .collect()
        };
        let mut packed = Vec::new();
        for (line, pairs) in batch.events.iter() {
            let thread = self.track(index, line.place, Subject::EVENTS);
            packed.clear();
            for pair in pairs {
                let (id, role) = types[pair.type_index()];
                put_pair(
                    &mut packed,
                    id,
                    Integer { bits: pair.bits(), above_i64: pair.is_above_i64() },
                );
                if let Some(counter) = role.counter {
                    self.tracks.insert((thread, counter));
                }
            }
            let (offset, first_position) = (line.offset, pairs[0].position());
            let row = Row::Events { offset, first_position, pairs: packed.as_slice().into() };
            self.push(line.time, line.time, thread, row);
        }
    }

    fn add_message(&mut self, message: &Message, index: u32, windows: &Windows) {
        let &Message { send, recv, logical_send, logical_recv, bytes, tag, .. } = message;
        let from = self.track(index, message.from, Subject::MESSAGES);
        let to = self.track(index, message.to, Subject::MESSAGES);
        let row = |ends, peer, peer_time| {
            Row::Message(Box::new(MessageRow {
                ends,
                peer,
                peer_time,
                logical_send,
                logical_recv,
                bytes,
                tag,
            }))
        };
        if recv < send {
            self.warnings
                .count("messages with a receive before their send, drawn with no arrow", 1);
        } else if windows.index_of(send) != windows.index_of(recv) {
            self.warnings.count("messages from one window to another, drawn with no arrow", 1);
        } else {
            self.reach.extend(recv, recv);
            return self.push(send, send, from, row(Ends::Both, to, recv));
        }
        self.push(send, send, from, row(Ends::Send, to, recv));
        self.push(recv, recv, to, row(Ends::Receive, from, send));
    }

    fn add_calls(&mut self, batch: &Batch, trace: &Trace, index: u32) {
        let mut types = HashMap::default();
        self.calls.reserve(batch.calls.len());
        for call in &batch.calls {
            let register = || lock(self.registry).event_type(index, trace, call.event_type);
            let (event_type, role) = *types.entry(call.event_type).or_insert_with(register);
            let end = call.time + call.duration.unwrap_or(0);
            if end < call.time {
                self.warnings.count("calls with a negative duration, drawn as instants", 1);
            }
            let caller = call.caller.map_or("", |caller| &batch.callers[caller as usize]);
            let row = CallRow {
                end,
                incomplete: call.duration.is_none(),
                event_type,
                value: Integer::new(call.value),
                depth: call.depth,
                source_order: (call.offset, call.pair),
                bytes: call.bytes,
                caller: caller.as_bytes().into(),
            };
            let thread = self.track(index, call.place, role.calls);
            let record = self.record(call.time, end, thread, Row::Call(Box::new(row)));
            self.calls.push(record);
        }
    }

    /// Takes the rows of logs and dumps, and the threads that a trace declares.
    pub(crate) fn add_facts(&mut self, batch: &'a Batch, contents: &Contents, trace: Option<u32>) {
        let traces = contents.traces.len() as u32;
        let mut cells = Vec::new();
        for row in batch.facts.rows() {
            let fact = row.fact();
            let rank = fact.rank.map(|rank| (fact.app.unwrap_or(0), rank));
            if facts::describes_a_trace(&fact, contents) {
                if let (Some(trace), Some(_), Kind::Location) = (trace, rank, fact.kind) {
                    self.owner(Owner { trace, rank, thread: fact.thread.or(Some(0)) });
                }
                continue;
            }
            let axis = if fact.time_ns.is_some() { Axis::Clock } else { Axis::SourceOrder };
            let Some(shown) = facts::shown_as(&fact, axis) else { continue };
            let thread = self.owner(Owner {
                trace: if traces > 1 { traces } else { 0 },
                rank,
                thread: None,
            });
            let notes = self.notes.entry(thread).or_default();
            if notes.host.is_none() {
                notes.host = fact.host.map(str::to_owned);
            }
            if fact.kind == Kind::Failure {
                notes.failure.get_or_insert_with(|| fact.name.to_owned());
            }
            cells.clear();
            if shown.instant.is_some() {
                facts::pack(row, contents.columns, &mut cells);
            }
            let row = Row::Fact(Box::new(FactRow {
                instant: shown.instant.map(|subject| self.subject(thread, subject)),
                reading: shown
                    .reading
                    .map(|(subject, value)| (self.subject(thread, subject), value)),
                cells: cells.as_slice().into(),
            }));
            match fact.time_ns {
                Some(time) => self.push(time, time, thread, row),
                None => self.unclocked.push(Unclocked {
                    source: self.sources.insert_full(fact.source.unwrap_or_default()).0 as u32,
                    record: Record {
                        time: fact.source_offset.unwrap_or(-1),
                        thread,
                        track: 0,
                        row,
                    },
                }),
            }
        }
    }

    /// Gives the threads and sources their ids in the whole run.
    pub(crate) fn register(&mut self, turn: Turn) {
        let (threads, sources) = turn.run(|| {
            let registry = &mut *lock(self.registry);
            let threads = Vec::from_iter(
                self.owners.iter().map(|&owner| registry.owners.insert_full(owner).0 as ThreadId),
            );
            let sources = Vec::from_iter(
                self.sources
                    .iter()
                    .map(|&name| registry.sources.insert_full(name.to_owned()).0 as u32),
            );
            registry.tracks.extend(
                self.tracks.iter().map(|&(local, subject)| (threads[local as usize], subject)),
            );
            for (local, notes) in self.notes.drain() {
                let known = registry.notes.entry(threads[local as usize]).or_default();
                known.host = known.host.take().or(notes.host);
                known.failure = known.failure.take().or(notes.failure);
            }
            (threads, sources)
        });
        for unclocked in &mut self.unclocked {
            unclocked.source = sources[unclocked.source as usize];
        }
        let unclocked = self.unclocked.iter_mut().map(|unclocked| &mut unclocked.record);
        for record in self.timed.iter_mut().chain(&mut self.calls).chain(unclocked) {
            record.thread = threads[record.thread as usize];
            if let Row::Message(message) = &mut record.row {
                message.peer = threads[message.peer as usize];
            }
        }
    }
}
