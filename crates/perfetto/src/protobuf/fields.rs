//! Field numbers and constants of Perfetto's `trace.proto`, a module per message.

pub(super) const TRACE_PACKET: u64 = 1;

macro_rules! messages {
    ($($message:ident { $($name:ident = $number:literal),* })*) => {$(
        pub(super) mod $message {
            $(pub(crate) const $name: u64 = $number;)*
        }
    )*};
}

messages! {
    packet {
        TIMESTAMP = 8, SEQUENCE_ID = 10, TRACK_EVENT = 11, INTERNED_DATA = 12, SEQUENCE_FLAGS = 13,
        COMPRESSED_PACKETS = 50, TRACK_DESCRIPTOR = 60
    }
    sequence_flag { STATE_CLEARED = 1 }
    descriptor {
        UUID = 1, NAME = 2, PARENT_UUID = 5, COUNTER = 8, CHILD_ORDERING = 11, SIBLING_ORDER_RANK = 12
    }
    child_ordering { EXPLICIT = 3 }
    event {
        CATEGORY_IID = 3, ANNOTATION = 4, TYPE = 9, NAME_IID = 10, TRACK_UUID = 11,
        EXTRA_COUNTER_VALUE = 12, COUNTER_VALUE = 30, EXTRA_COUNTER_TRACK_UUID = 31,
        DOUBLE_COUNTER_VALUE = 44, FLOW_ID = 47, TERMINATING_FLOW_ID = 48
    }
    event_type { BEGIN = 1, END = 2, INSTANT = 3, COUNTER = 4 }
    annotation { NAME_IID = 1, BOOL = 2, INT = 4, DOUBLE = 5, STRING_IID = 17 }
    interned { CATEGORY = 1, NAME = 2, ANNOTATION_NAME = 3, ANNOTATION_STRING = 29 }
    interned_entry { IID = 1, TEXT = 2 }
}
