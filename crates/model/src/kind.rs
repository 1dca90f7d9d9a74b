//! The kinds of row.

use std::{fmt, str::FromStr};

macro_rules! kinds {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
        /// What a row stands for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $(#[doc = $meaning] $variant,)*
        }

        impl Kind {
            /// Every kind; `kind as usize` is its place here.
            pub const ALL: [Kind; [$($name),*].len()] = [$(Kind::$variant),*];

            /// The text of the `kind` column.
            pub fn name(self) -> &'static str {
                match self { $(Kind::$variant => $name,)* }
            }

            /// What one row of this kind is.
            pub fn meaning(self) -> &'static str {
                match self { $(Kind::$variant => $meaning,)* }
            }
        }
    };
}

kinds! {
    State "state" "A state record. `value` is the state's number and `name` its label.",
    Event "event" "One `type:value` pair. `name` is the type's label and `label` the value's.",
    Call "call" "An enter paired with its exit. `category` is the type's label. The events stay too.",
    Message "message" "A message. `time_ns` is the physical send, and `time_ns + duration_ns` the physical receive.",
    Location "location" "A declared thread, or a pinned rank. In a log, `text` is its cpu set.",
    Communicator "communicator" "A `c:` line. `value` is its id, and `text` its ranks, with commas.",
    Setting "setting" "A fact of the run, or a variable: `text`, and `value` if it is a number.",
    Raw "raw" "A line kept only to be written back: `comment`, `blank`, `record` or `unreadable`. If it is not UTF-8, `label` has its bytes in hex.",
    Log "log" "A log line that gave no other row. `name` is what printed it, and `label` the severity.",
    Packet "packet" "A packet dump in a log. `category` is `p2p`, `collective`, or `control` where its size only repeats another's.",
    Failure "failure" "An abort, signal, kill or error stack. `value` is the code or signal.",
    Definition "definition" "A pvar in a catalogue, or a state, type or value in a lone `.pcf`. `category` is the class.",
    Sample "sample" "A value of a pvar. `category` is the class.",
    Traffic "traffic" "A total from one rank to another. `category` keeps apart views of the same traffic.",
    Histogram "histogram" "A non-empty size bucket. `bytes` is its lower bound.",
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |kind: &Kind| kind.name().eq_ignore_ascii_case(text.trim());
        Kind::ALL.into_iter().find(named).ok_or_else(|| {
            let known = Kind::ALL.map(Kind::name).join(", ");
            format!("{} is no kind of row; the kinds are {known}", crate::excerpt(text.as_bytes()))
        })
    }
}

/// A set of kinds. The default holds all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    /// Every kind.
    pub const ALL: Kinds = Kinds((1 << Kind::ALL.len()) - 1);
    /// No kind.
    pub const NONE: Kinds = Kinds(0);

    /// Whether `kind` is in the set.
    #[inline]
    pub fn contains(self, kind: Kind) -> bool {
        self.0 >> kind as u32 & 1 == 1
    }

    /// The set with `kind`.
    #[inline]
    pub fn with(self, kind: Kind) -> Kinds {
        Kinds(self.0 | 1 << kind as u32)
    }

    /// The set without `kind`.
    pub fn without(self, kind: Kind) -> Kinds {
        Kinds(self.0 & !(1 << kind as u32))
    }

    /// The kinds in both sets.
    pub fn intersection(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }

    /// The kinds in the set, in the order of [`Kind::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |&kind| self.contains(kind))
    }
}

impl Default for Kinds {
    fn default() -> Self {
        Kinds::ALL
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Kinds::NONE, Kinds::with)
    }
}

impl FromStr for Kinds {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        list.split(',').map(Kind::from_str).collect()
    }
}
