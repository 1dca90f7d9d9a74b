//! A row on its way through the sort.

use std::cmp::Reverse;

use tracecvt_flow::{Spill, put_bytes, put_int, take_bytes, take_int};

use crate::registry::{SubjectId, ThreadId, TypeId};

const BYTES_PER_WEIGHT: usize = 128;

/// One thread at one time. Its records stay together, and are drawn together.
pub(crate) type Moment = (i64, ThreadId);

#[derive(Clone, Default)]
pub(crate) struct Record {
    /// As recorded, so perhaps negative, or before the window in which it is drawn.
    pub time: i64,
    pub thread: ThreadId,
    /// The track of a state or call, once the sweep has chosen it.
    pub track: u32,
    pub row: Row,
}

#[derive(Clone)]
pub(crate) enum Row {
    State {
        end: i64,
        state: i64,
    },
    Call(Box<CallRow>),
    /// One line's pairs, packed by [`put_pair`].
    Events {
        offset: i64,
        first_position: u32,
        pairs: Box<[u8]>,
    },
    Message(Box<MessageRow>),
    Fact(Box<FactRow>),
}

impl Default for Row {
    fn default() -> Self {
        Row::State { end: 0, state: 0 }
    }
}

#[derive(Clone)]
pub(crate) struct CallRow {
    pub end: i64,
    pub incomplete: bool,
    pub event_type: TypeId,
    pub value: Integer,
    pub depth: i32,
    pub source_order: (i64, i32),
    pub bytes: Option<i64>,
    /// UTF-8; empty where there is none.
    pub caller: Box<[u8]>,
}

/// A message's send, its receive, or both with the arrow between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ends {
    Both,
    Send,
    Receive,
}

#[derive(Clone)]
pub(crate) struct MessageRow {
    pub ends: Ends,
    /// The thread and the time of the end that the record does not stand at.
    pub peer: ThreadId,
    pub peer_time: i64,
    pub logical_send: i64,
    pub logical_recv: i64,
    pub bytes: i64,
    pub tag: i64,
}

/// A row of a log or a pvar dump: an instant, a counter reading, or both.
#[derive(Clone)]
pub(crate) struct FactRow {
    pub instant: Option<SubjectId>,
    pub reading: Option<(SubjectId, f64)>,
    /// The instant's name and arguments, packed by [`crate::facts`].
    pub cells: Box<[u8]>,
}

/// An event's value, which fits in an `i64` or a `u64`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Integer {
    pub bits: i64,
    pub above_i64: bool,
}

impl Integer {
    pub(crate) fn new(value: i128) -> Self {
        Integer { bits: value as i64, above_i64: value > i64::MAX.into() }
    }

    pub(crate) fn get(self) -> i128 {
        if self.above_i64 { (self.bits as u64).into() } else { self.bits.into() }
    }

    /// Whether it survives in a double, which is how Perfetto stores counters.
    pub(crate) fn fits_a_double(self) -> bool {
        !self.above_i64 && self.bits.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
    }
}

#[inline]
pub(crate) fn put_pair(out: &mut Vec<u8>, event_type: TypeId, value: Integer) {
    put_int(out, i64::from(event_type) << 1 | i64::from(value.above_i64));
    put_int(out, value.bits);
}

#[inline]
pub(crate) fn take_pair(input: &mut &[u8]) -> (TypeId, Integer) {
    let head = take_int(input);
    ((head >> 1) as TypeId, Integer { bits: take_int(input), above_i64: head & 1 == 1 })
}

fn put_option(out: &mut Vec<u8>, number: Option<i64>) {
    put_int(out, number.is_some().into());
    number.into_iter().for_each(|number| put_int(out, number));
}

fn take_option(input: &mut &[u8]) -> Option<i64> {
    (take_int(input) == 1).then(|| take_int(input))
}

impl Record {
    /// Orders the records of one moment: outer slices first, and events as in the source.
    pub(crate) fn place_in_moment(&self) -> impl Ord + use<> {
        match &self.row {
            Row::State { end, .. } => (0, *end > self.time, Reverse(*end), 0, (0, 0)),
            Row::Call(call) => {
                let encloses_or_nests = call.end > self.time || call.depth > 0;
                (1, encloses_or_nests, Reverse(call.end), call.depth, call.source_order)
            }
            Row::Events { offset, first_position, .. } => {
                (2, false, Reverse(0), 0, (*offset, *first_position as i32))
            }
            Row::Message(_) | Row::Fact(_) => (3, false, Reverse(0), 0, (0, 0)),
        }
    }
}

impl Spill for Record {
    type Key = Moment;

    #[inline]
    fn key(&self) -> Moment {
        // Perfetto has no negative times.
        (self.time.max(0), self.thread)
    }

    fn weight(&self) -> usize {
        1 + match &self.row {
            // Counts the numbers, as their length depends on the order in which types arrived.
            Row::Events { pairs, .. } if pairs.len() >= BYTES_PER_WEIGHT => {
                pairs.iter().filter(|&&byte| byte < 0x80).count() / BYTES_PER_WEIGHT
            }
            Row::Fact(fact) => fact.cells.len() / BYTES_PER_WEIGHT,
            _ => 0,
        }
    }

    fn write(&self, previous: &Self, out: &mut Vec<u8>) {
        let since = |time: i64| time.wrapping_sub(self.time);
        let mut put = |numbers: &[i64]| numbers.iter().for_each(|&number| put_int(out, number));
        put(&[self.time.wrapping_sub(previous.time), self.thread.into()]);
        match &self.row {
            Row::State { end, state } => put(&[0, since(*end), *state]),
            Row::Call(call) => {
                let (offset, pair) = call.source_order;
                put(&[
                    1,
                    since(call.end),
                    call.incomplete.into(),
                    call.depth.into(),
                    offset,
                    pair.into(),
                ]);
                put_pair(out, call.event_type, call.value);
                put_option(out, call.bytes);
                put_bytes(out, &call.caller);
            }
            Row::Events { offset, first_position, pairs } => {
                put(&[2, *offset, (*first_position).into()]);
                put_bytes(out, pairs);
            }
            Row::Message(message) => {
                put(&[3, message.ends as i64, message.peer.into(), since(message.peer_time)]);
                put(&[
                    since(message.logical_send),
                    since(message.logical_recv),
                    message.bytes,
                    message.tag,
                ]);
            }
            Row::Fact(fact) => {
                put(&[4]);
                put_option(out, fact.instant.map(i64::from));
                put_option(out, fact.reading.map(|(subject, _)| subject.into()));
                fact.reading.iter().for_each(|(_, value)| put_int(out, value.to_bits() as i64));
                put_bytes(out, &fact.cells);
            }
        }
    }

    fn read(previous: &Self, input: &mut &[u8]) -> Self {
        let time = previous.time.wrapping_add(take_int(input));
        let thread = take_int(input) as ThreadId;
        let take_time = |input: &mut &[u8]| time.wrapping_add(take_int(input));
        let row = match take_int(input) {
            0 => Row::State { end: take_time(input), state: take_int(input) },
            1 => {
                let (end, incomplete, depth) =
                    (take_time(input), take_int(input) == 1, take_int(input) as i32);
                let source_order = (take_int(input), take_int(input) as i32);
                let (event_type, value) = take_pair(input);
                let (bytes, caller) = (take_option(input), take_bytes(input).into());
                Row::Call(Box::new(CallRow {
                    end,
                    incomplete,
                    event_type,
                    value,
                    depth,
                    source_order,
                    bytes,
                    caller,
                }))
            }
            2 => Row::Events {
                offset: take_int(input),
                first_position: take_int(input) as u32,
                pairs: take_bytes(input).into(),
            },
            3 => Row::Message(Box::new(MessageRow {
                ends: [Ends::Both, Ends::Send, Ends::Receive][take_int(input) as usize],
                peer: take_int(input) as ThreadId,
                peer_time: take_time(input),
                logical_send: take_time(input),
                logical_recv: take_time(input),
                bytes: take_int(input),
                tag: take_int(input),
            })),
            _ => Row::Fact(Box::new(FactRow {
                instant: take_option(input).map(|subject| subject as SubjectId),
                reading: take_option(input)
                    .map(|subject| (subject as SubjectId, f64::from_bits(take_int(input) as u64))),
                cells: take_bytes(input).into(),
            })),
        };
        Record { time, thread, track: 0, row }
    }
}

/// A record with no clock, which is sorted by its place in the sources.
#[derive(Default)]
pub(crate) struct Unclocked {
    pub source: u32,
    /// Orders the rows of one line, whichever way they came.
    pub kind: u8,
    /// Its `time` holds the offset.
    pub record: Record,
}

impl Spill for Unclocked {
    type Key = (u32, i64, u8);

    fn key(&self) -> Self::Key {
        (self.source, self.record.time, self.kind)
    }

    fn weight(&self) -> usize {
        self.record.weight()
    }

    fn write(&self, previous: &Self, out: &mut Vec<u8>) {
        put_int(out, self.source.into());
        put_int(out, self.kind.into());
        self.record.write(&previous.record, out);
    }

    fn read(previous: &Self, input: &mut &[u8]) -> Self {
        let (source, kind) = (take_int(input) as u32, take_int(input) as u8);
        Unclocked { source, kind, record: Record::read(&previous.record, input) }
    }
}
