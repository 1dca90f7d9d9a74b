//! Turns each kind of row into columns, and chooses their encodings.

use std::rc::Rc;

use tracecvt_model::{
    Batch, Call, Column, ColumnType, Columns, Events, FactRow, Kind, Kinds, Message, Place, State,
    Trace,
};

use super::{
    draft::{Section, Values, int_key, intern, text_key},
    encodings::Ids,
    labels::add_event_labels,
};

/// A section for each kind that the batch has.
pub(super) fn sections(batch: &Batch) -> Vec<(Kind, Section<'_>)> {
    let mut sections = Vec::new();
    if let Some(trace) = batch.trace.as_deref() {
        let counts = [
            batch.states.len(),
            batch.events.pairs().len(),
            batch.calls.len(),
            batch.messages.len(),
        ];
        for (kind, rows) in
            [Kind::State, Kind::Event, Kind::Call, Kind::Message].into_iter().zip(counts)
        {
            if rows == 0 {
                continue;
            }
            let mut section = Section { rows, drafts: Vec::new() };
            section.add_constant(Column::Kind, kind.name());
            section.add_constant(Column::Source, &trace.source);
            match kind {
                Kind::State => states(&mut section, &batch.states, trace),
                Kind::Event => events(&mut section, &batch.events, trace),
                Kind::Call => calls(&mut section, &batch.calls, &batch.callers, trace),
                _ => messages(&mut section, &batch.messages, trace),
            }
            sections.push((kind, section));
        }
    }
    for kind in batch.facts.rows().map(FactRow::kind).collect::<Kinds>().iter() {
        let rows: Vec<_> = batch.facts.rows().filter(|row| row.kind() == kind).collect();
        sections.push((kind, facts(kind, &rows)));
    }
    sections
}

fn states<'a>(section: &mut Section<'a>, states: &[State], trace: &'a Trace) {
    located(section, states.iter().map(|state| (state.offset, state.begin, state.place)), trace);
    section.add(
        Column::DurationNs,
        Values::deltas(states.iter().map(|state| state.end - state.begin)),
    );
    let (numbers, ids) = intern(states.iter().map(|state| state.state));
    let ids = Rc::new(Ids::each(ids));
    let names = numbers.iter().map(|&state| text_key(trace.labels.state_name(state))).collect();
    section.add(Column::Name, Values::Keyed { keys: names, ids: Rc::clone(&ids) });
    section.add(
        Column::Value,
        Values::Keyed { keys: numbers.into_iter().map(int_key).collect(), ids },
    );
    section.add_incomplete(std::iter::empty());
}

fn events<'a>(section: &mut Section<'a>, events: &Events, trace: &'a Trace) {
    let (lines, pairs, types) = (events.lines().iter(), events.pairs().iter(), events.types());
    section
        .add(Column::TimeNs, Values::delta_runs(lines.clone().map(|line| (line.time, line.pairs))));
    let offsets = lines.clone().map(|line| (known(line.offset), line.pairs));
    section
        .add_runs(Column::SourceOffset, offsets, |runs| Values::delta_runs(runs.iter().copied()));
    let small_runs = |number: fn(Place) -> i32| {
        Values::small_ids(Ids::runs(
            lines.clone().map(|line| (number(line.place) as u32, line.pairs)),
        ))
    };
    section.add(Column::App, small_runs(|place| place.app));
    section.add(Column::Rank, small_runs(|place| place.rank));
    section.add(Column::Thread, small_runs(|place| place.thread));
    let cpus = lines.clone().map(|line| (u32::try_from(line.place.cpu).ok(), line.pairs));
    section.add_runs(Column::Cpu, cpus, |runs| Values::small_ids(Ids::runs(runs.into_iter())));
    let hosts = lines.map(|line| (trace.host_index(line.place.app, line.place.rank), line.pairs));
    section.add_runs(Column::Host, hosts, |runs| {
        let (hosts, ids) = intern(runs.iter().map(|run| run.0));
        let ids = Rc::new(Ids::runs(ids.into_iter().zip(runs.iter().map(|run| run.1))));
        Values::Keyed {
            keys: hosts.into_iter().map(|host| text_key(&trace.hosts[host])).collect(),
            ids,
        }
    });

    let ids = Rc::new(Ids::each(pairs.clone().map(|pair| pair.type_index() as u32).collect()));
    let names =
        types.iter().map(|&event_type| text_key(trace.labels.type_name(event_type))).collect();
    section.add(Column::Name, Values::Keyed { keys: names, ids: Rc::clone(&ids) });
    section.add(
        Column::Type,
        Values::Keyed { keys: types.iter().copied().map(int_key).collect(), ids },
    );
    section.add(Column::Pair, Values::small(pairs.clone().map(|pair| pair.position() as i32)));
    section.add_incomplete(std::iter::empty());
    integers(section, pairs.map(|pair| (pair.bits(), pair.is_above_i64())), Values::plain);
    add_event_labels(section, events, trace);
}

fn calls<'a>(section: &mut Section<'a>, calls: &[Call], callers: &'a [String], trace: &'a Trace) {
    let calls = calls.iter();
    located(section, calls.clone().map(|call| (call.offset, call.time, call.place)), trace);
    section.add_optional(
        Column::DurationNs,
        calls.clone().map(|call| call.duration),
        Values::deltas,
    );
    section.add_optional(Column::SelfNs, calls.clone().map(|call| call.self_ns), Values::deltas);
    section.add_optional(Column::Bytes, calls.clone().map(|call| call.bytes), Values::deltas);
    let (distinct, ids) = intern(calls.clone().map(|call| (call.event_type, call.value)));
    let ids = Rc::new(Ids::each(ids));
    let mut add_keyed = |column, key: &dyn Fn(i64, i128) -> _| {
        let keys = distinct.iter().map(|&(event_type, value)| key(event_type, value)).collect();
        section.add(column, Values::Keyed { keys, ids: Rc::clone(&ids) });
    };
    add_keyed(Column::Name, &|event_type, value| {
        text_key(trace.labels.call_name(event_type, value))
    });
    add_keyed(Column::Category, &|event_type, _| text_key(trace.labels.type_name(event_type)));
    add_keyed(Column::Type, &|event_type, _| int_key(event_type));
    let values = calls.clone().map(|call| (call.value as i64, call.value > i64::MAX.into()));
    integers(section, values, Values::deltas);
    section.add(Column::Depth, Values::small(calls.clone().map(|call| call.depth)));
    section.add(Column::Pair, Values::small(calls.clone().map(|call| call.pair)));
    section.add_optional(Column::Caller, calls.clone().map(|call| call.caller), |ids| {
        Values::keyed(ids, |id| text_key(&callers[id as usize]))
    });
    section.add_incomplete(
        calls.enumerate().filter(|(_, call)| call.duration.is_none()).map(|(row, _)| row),
    );
}

fn messages<'a>(section: &mut Section<'a>, messages: &[Message], trace: &'a Trace) {
    let messages = messages.iter();
    located(
        section,
        messages.clone().map(|message| (message.offset, message.send, message.from)),
        trace,
    );
    let peer = [Column::PeerApp, Column::PeerRank, Column::PeerThread, Column::PeerCpu];
    places(section, peer, messages.clone().map(|message| message.to));
    section.add_constant(Column::Name, "message");
    section.add(
        Column::DurationNs,
        Values::deltas(messages.clone().map(|message| message.recv - message.send)),
    );
    section.add(Column::Bytes, Values::deltas(messages.clone().map(|message| message.bytes)));
    section.add(Column::Tag, Values::deltas(messages.clone().map(|message| message.tag)));
    section.add(
        Column::LogicalSendNs,
        Values::deltas(messages.clone().map(|message| message.logical_send)),
    );
    section
        .add(Column::LogicalRecvNs, Values::deltas(messages.map(|message| message.logical_recv)));
    section.add_incomplete(std::iter::empty());
}

fn known(offset: i64) -> Option<i64> {
    (offset >= 0).then_some(offset)
}

/// The columns for each row's offset, time and place.
fn located<'a>(
    section: &mut Section<'a>,
    rows: impl ExactSizeIterator<Item = (i64, i64, Place)> + Clone,
    trace: &'a Trace,
) {
    let offsets = rows.clone().map(|(offset, ..)| known(offset));
    section.add_optional(Column::SourceOffset, offsets, Values::deltas);
    section.add(Column::TimeNs, Values::deltas(rows.clone().map(|(_, time, _)| time)));
    let rows = rows.map(|(.., place)| place);
    places(section, [Column::App, Column::Rank, Column::Thread, Column::Cpu], rows.clone());
    let hosts = rows.map(|place| trace.host_index(place.app, place.rank));
    section.add_optional(Column::Host, hosts, |hosts| {
        Values::keyed(hosts, |host| text_key(&trace.hosts[host]))
    });
}

fn places(
    section: &mut Section<'_>,
    [app, rank, thread, cpu]: [Column; 4],
    places: impl Iterator<Item = Place> + Clone,
) {
    section.add(app, Values::small(places.clone().map(|place| place.app)));
    section.add(rank, Values::small(places.clone().map(|place| place.rank)));
    section.add(thread, Values::small(places.clone().map(|place| place.thread)));
    section.add_optional(
        cpu,
        places.map(|place| (place.cpu >= 0).then_some(place.cpu)),
        Values::small,
    );
}

/// `value` and `value_u64`, from each number's low 64 bits and whether it is 2^63 or more.
fn integers<'a>(
    section: &mut Section<'a>,
    numbers: impl Iterator<Item = (i64, bool)> + Clone,
    encode: fn(Vec<i64>) -> Values<'a>,
) {
    let mut any_above = false;
    let all = numbers.clone().map(|(bits, above)| {
        any_above |= above;
        bits
    });
    let all = all.collect();
    if !any_above {
        return section.add(Column::Value, encode(all));
    }
    let signed = numbers.clone().map(|(bits, above)| (!above).then_some(bits));
    section.add_optional(Column::Value, signed, encode);
    let unsigned = numbers.map(|(bits, above)| above.then_some(bits));
    section.add_optional(Column::ValueU64, unsigned, Values::bits);
}

fn facts<'a>(kind: Kind, rows: &[FactRow<'a>]) -> Section<'a> {
    let mut section = Section { rows: rows.len(), drafts: Vec::new() };
    section.add_constant(Column::Kind, kind.name());
    section.add_incomplete((0..rows.len()).filter(|&row| rows[row].incomplete()));
    let filled = rows.iter().map(|row| row.filled()).fold(Columns::default(), Columns::union);
    for column in filled.with(Column::Name).iter() {
        let (ints, texts) =
            (rows.iter().map(|row| row.int(column)), rows.iter().map(|row| row.text(column)));
        match column.data_type() {
            ColumnType::Category => {
                section.add_optional(column, texts, |texts| Values::keyed(texts, text_key))
            }
            ColumnType::Text => section.add_optional(column, texts, Values::texts),
            ColumnType::Int32 => {
                section.add_optional(column, ints.map(|int| Some(int? as i32)), Values::small)
            }
            ColumnType::Int64 if matches!(column, Column::TimeNs | Column::SourceOffset) => {
                section.add_optional(column, ints, Values::deltas);
            }
            ColumnType::Int64 => section.add_optional(column, ints, Values::plain),
            _ => section.add_optional(column, ints, Values::bits),
        }
    }
    section
}
