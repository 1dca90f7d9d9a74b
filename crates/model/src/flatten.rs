//! Every row of a batch as the table shows it: the plain path that faster ones must agree with.

use crate::{Batch, Fact, Kind, Place, Trace};

impl Batch {
    /// Visits all rows with their labels looked up: states, events, calls, messages, then facts.
    pub fn for_each_row(&self, mut visit: impl FnMut(&Fact<'_>)) {
        if let Some(trace) = &self.trace {
            self.for_each_state_and_event(trace, &mut visit);
            self.for_each_call_and_message(trace, &mut visit);
        }
        self.facts.iter().for_each(|fact| visit(&fact));
    }

    fn for_each_state_and_event(&self, trace: &Trace, visit: &mut impl FnMut(&Fact<'_>)) {
        let labels = &trace.labels;
        for state in &self.states {
            let name = labels.state_name(state.state);
            visit(&Fact {
                duration_ns: Some(state.end - state.begin),
                value: Some(state.state),
                ..located(trace, Kind::State, &name, state.place, state.begin, state.offset)
            });
        }
        for (line, pairs) in self.events.iter() {
            for &pair in pairs {
                let event_type = self.events.type_of(pair);
                let name = labels.type_name(event_type);
                let event = Fact {
                    event_type: Some(event_type),
                    label: labels.value_label(event_type, pair.value()),
                    value_f64: labels
                        .types
                        .get(&event_type)
                        .and_then(|known| known.real(pair.value())),
                    pair: Some(pair.position() as i32),
                    ..located(trace, Kind::Event, &name, line.place, line.time, line.offset)
                };
                visit(&event.with_integer(pair.value()));
            }
        }
    }

    fn for_each_call_and_message(&self, trace: &Trace, visit: &mut impl FnMut(&Fact<'_>)) {
        for call in &self.calls {
            let name = trace.labels.call_name(call.event_type, call.value);
            let category = trace.labels.type_name(call.event_type);
            let row = Fact {
                duration_ns: call.duration,
                self_ns: call.self_ns,
                incomplete: call.duration.is_none(),
                category: Some(&category),
                event_type: Some(call.event_type),
                depth: Some(call.depth),
                caller: call.caller.map(|index| self.callers[index as usize].as_str()),
                bytes: call.bytes,
                pair: Some(call.pair),
                ..located(trace, Kind::Call, &name, call.place, call.time, call.offset)
            };
            visit(&row.with_integer(call.value));
        }
        for message in &self.messages {
            visit(&Fact {
                duration_ns: Some(message.recv - message.send),
                peer_app: Some(message.to.app),
                peer_rank: Some(message.to.rank),
                peer_thread: Some(message.to.thread),
                peer_cpu: Some(message.to.cpu).filter(|&cpu| cpu >= 0),
                bytes: Some(message.bytes),
                tag: Some(message.tag),
                logical_send_ns: Some(message.logical_send),
                logical_recv_ns: Some(message.logical_recv),
                ..located(
                    trace,
                    Kind::Message,
                    "message",
                    message.from,
                    message.send,
                    message.offset,
                )
            });
        }
    }
}

fn located<'a>(
    trace: &'a Trace,
    kind: Kind,
    name: &'a str,
    place: Place,
    time: i64,
    offset: i64,
) -> Fact<'a> {
    Fact {
        time_ns: Some(time),
        app: Some(place.app),
        rank: Some(place.rank),
        thread: Some(place.thread),
        cpu: Some(place.cpu).filter(|&cpu| cpu >= 0),
        host: trace.host(place.app, place.rank),
        source_offset: Some(offset).filter(|&offset| offset >= 0),
        source: Some(&trace.source),
        ..Fact::new(kind, name)
    }
}
