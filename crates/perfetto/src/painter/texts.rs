//! The labels that a stretch uses, each looked up and stored on the canvas once.

use foldhash::HashMap;

use crate::{
    canvas::{Canvas, Role, Text, Value},
    layout::{AT_ENTER, AT_EXIT, COUNTERS, Layout},
    record::Integer,
    registry::{ThreadId, TypeId},
};

macro_rules! own_keys {
    ($($variant:ident $name:literal,)*) => {
        /// An argument that is not named after an event type.
        #[derive(Clone, Copy)]
        pub(super) enum Key { $($variant,)* }

        /// The names of such arguments, which no event type may take.
        pub(crate) const OWN_KEYS: &[&str] = &[$($name,)*];
    };
}

own_keys! {
    Bytes "bytes",
    Caller "caller",
    EndNs "end_ns",
    Incomplete "incomplete",
    Label "label",
    LogicalRecvNs "logical_recv_ns",
    LogicalSendNs "logical_send_ns",
    PeerApp "peer_app",
    PeerRank "peer_rank",
    PeerThread "peer_thread",
    PeerTimeNs "peer_time_ns",
    Tag "tag",
    TimeNs "time_ns",
    Value "value",
}

/// The names that an event type goes by.
#[derive(Clone, Copy)]
pub(super) enum TypeText {
    EventName,
    CallCategory,
    Key,
    KeyAtEnter,
    KeyAtExit,
}

pub(super) struct Texts<'a, C> {
    pub canvas: &'a mut C,
    layout: &'a Layout<'a>,
    keys: [Option<Text>; OWN_KEYS.len()],
    types: Vec<[Option<Text>; 5]>,
    states: HashMap<(u32, i64), Text>,
    /// Each with whether it is the value's own label.
    calls: HashMap<(TypeId, Integer), (Text, bool)>,
    labels: HashMap<(TypeId, Integer), Option<Text>>,
    counter_groups: HashMap<ThreadId, Text>,
}

impl<'a, C: Canvas> Texts<'a, C> {
    pub(super) fn new(layout: &'a Layout<'a>, canvas: &'a mut C) -> Self {
        Texts {
            canvas,
            layout,
            keys: [None; OWN_KEYS.len()],
            types: vec![[None; 5]; layout.type_count()],
            states: HashMap::default(),
            calls: HashMap::default(),
            labels: HashMap::default(),
            counter_groups: HashMap::default(),
        }
    }

    pub(super) fn key(&mut self, key: Key) -> Text {
        *self.keys[key as usize]
            .get_or_insert_with(|| self.canvas.text(Role::Key, OWN_KEYS[key as usize]))
    }

    #[inline]
    pub(super) fn of_type(&mut self, thread: ThreadId, id: TypeId, which: TypeText) -> Text {
        self.types[id as usize][which as usize]
            .unwrap_or_else(|| self.store_type(thread, id, which))
    }

    #[cold]
    fn store_type(&mut self, thread: ThreadId, id: TypeId, which: TypeText) -> Text {
        let info = self.layout.event_type(id);
        let name = info.trace.labels.type_name(info.number);
        let key = self.layout.names.type_key(self.layout.thread(thread).owner, info.number);
        let text = match which {
            TypeText::EventName => self.canvas.text(Role::Name, &name),
            TypeText::CallCategory => self.canvas.text(Role::Category, &name),
            TypeText::Key => self.canvas.text(Role::Key, key),
            TypeText::KeyAtEnter => self.canvas.text(Role::Key, &format!("{key}{AT_ENTER}")),
            TypeText::KeyAtExit => self.canvas.text(Role::Key, &format!("{key}{AT_EXIT}")),
        };
        *self.types[id as usize][which as usize].insert(text)
    }

    pub(super) fn state(&mut self, thread: ThreadId, state: i64) -> Text {
        let store =
            || self.canvas.text(Role::Name, &self.layout.trace(thread).labels.state_name(state));
        *self.states.entry((self.layout.thread(thread).owner.trace, state)).or_insert_with(store)
    }

    /// A call's name, and whether that tells its value.
    pub(super) fn call(&mut self, id: TypeId, value: Integer) -> (Text, bool) {
        *self.calls.entry((id, value)).or_insert_with(|| {
            let info = self.layout.event_type(id);
            let has_label = info.trace.labels.value_label(info.number, value.get()).is_some();
            (
                self.canvas
                    .text(Role::Name, &info.trace.labels.call_name(info.number, value.get())),
                has_label,
            )
        })
    }

    #[inline]
    pub(super) fn label(&mut self, id: TypeId, value: Integer) -> Option<Value> {
        let values = &self.layout.event_type(id).declared?.values;
        if values.is_empty() {
            return None;
        }
        let store = || values.get(&value.get()).map(|label| self.canvas.text(Role::Value, label));
        self.labels.entry((id, value)).or_insert_with(store).map(Value::Text)
    }

    pub(super) fn counter_group(&mut self, thread: ThreadId) -> Text {
        let prefix = || self.layout.names.thread_prefix(self.layout.thread(thread).owner);
        let store = || self.canvas.text(Role::Key, &(prefix() + COUNTERS));
        *self.counter_groups.entry(thread).or_insert_with(store)
    }
}
