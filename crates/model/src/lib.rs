//! The event model that every reader fills and every writer consumes.
//!
//! A [`Reader`] hands out jobs that each fill one [`Batch`]; a [`Writer`] encodes batches on any
//! thread and appends them in order. States, events, calls and messages have rows of their own,
//! whose names stay numbers until a writer looks them up in the [`Trace`]. All other kinds are
//! [`Fact`]s.

mod batch;
mod call_style;
mod column;
pub mod cpu_time;
mod error;
mod events;
mod facts;
mod flatten;
mod gate;
mod kind;
mod labels;
mod oddities;
mod ranges;
mod selection;
mod stage;
mod text;
mod topology;
mod trace;
mod units;
mod warnings;

pub use batch::{Batch, Call, Message, Place, State};
pub use call_style::{CallRule, CallStyle, OWN_EVENT_TYPES};
pub use column::{Column, ColumnType, Columns, Family};
pub use error::{Error, ErrorKind, Result};
pub use events::{EventLine, Events, Pair};
pub use facts::{Fact, FactRow, Facts};
pub use gate::{Gate, Turn};
pub use kind::{Kind, Kinds};
pub use labels::{EventType, Labels};
pub use oddities::Oddity;
pub use ranges::Ranges;
pub use selection::Selection;
pub use stage::{Append, Contents, Job, Reader, Writer};
pub use text::{excerpt, printable};
pub use topology::{MAX_THREADS, Task, Topology};
pub use trace::{Originals, Trace};
pub use units::{format_bytes, format_count, format_time, parse_time};
pub use warnings::Warnings;
