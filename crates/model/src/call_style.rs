//! Which event types form calls. The format does not say; each follows its producer's convention.

use std::{ops::RangeInclusive, str::FromStr};

use crate::Trace;

/// The event types that show logs and pvars in a trace. Their labelled values form no calls.
pub const OWN_EVENT_TYPES: RangeInclusive<i64> = 1_900_000_001..=1_999_999_999;

/// How the values of an event type form calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStyle {
    /// A value enters, and 0 leaves the innermost call.
    Nest,
    /// A value ends the call before it, and 0 starts nothing.
    Replace,
    /// The values are counters, arguments or markers.
    None,
}

impl CallStyle {
    /// The word that `--calls` uses.
    pub fn name(self) -> &'static str {
        match self {
            CallStyle::Nest => "nest",
            CallStyle::Replace => "replace",
            CallStyle::None => "none",
        }
    }
}

impl FromStr for CallStyle {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        [CallStyle::Nest, CallStyle::Replace, CallStyle::None]
            .into_iter()
            .find(|style| style.name().eq_ignore_ascii_case(word.trim()))
            .ok_or_else(|| "the style is nest, replace or none".to_owned())
    }
}

/// A type's style, and how sure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallRule {
    /// The style.
    pub style: CallStyle,
    /// Whether only the labels suggest it. The events may then show that a type replaces.
    pub guessed: bool,
}

impl Trace {
    /// The style of `event_type`: the user's, else Extrae's, else what its labels suggest.
    pub fn call_rule(&self, event_type: i64) -> CallRule {
        if let Some(style) = self.call_styles.get(&event_type).copied().or(extrae_style(event_type))
        {
            return CallRule { style, guessed: false };
        }
        let style = match self.labels.types.get(&event_type).map(|known| &known.values) {
            Some(values) if values.get(&0).is_some_and(|label| names_an_exit(label)) => {
                CallStyle::Nest
            }
            Some(values) if !values.is_empty() => CallStyle::Replace,
            _ => CallStyle::None,
        };
        CallRule { style, guessed: true }
    }
}

fn names_an_exit(label: &str) -> bool {
    let is_exit = |word: &str| {
        ["end", "outside", "close", "exiting"].iter().any(|exit| word.eq_ignore_ascii_case(exit))
    };
    label.split(|c: char| !c.is_alphabetic()).any(is_exit)
}

/// Labels mislead for these types: callers and samples label 0 `End`, and never exit.
fn extrae_style(event_type: i64) -> Option<CallStyle> {
    Some(match event_type {
        // Application, tracer, flush, I/O, process and allocation calls; MPI.
        40000000..=40000004 | 40000027 | 40000040 | 50000001..=50000005 => CallStyle::Nest,
        // OpenMP, user functions and pthreads.
        60000001 | 60000002 | 60000005 | 60000011 | 60000016 | 60000018..=60000020 => {
            CallStyle::Nest
        }
        60000022..=60000025 | 60000027 | 60000029 | 60000034 | 61000000 => CallStyle::Nest,
        60000 | 60002..=60004 | 60009 | 60010 => CallStyle::Nest,
        // OpenSHMEM, CUDA, HIP, OpenCL, OpenACC and GASPI.
        52000000 | 63000000 | 63000001 | 63500000 | 63500001 | 64000000 | 64100000 => {
            CallStyle::Nest
        }
        66000000..=66000002 | 69000000 => CallStyle::Nest,
        // The phases of locks, ordered sections and task groups.
        60000006 | 60000007 | 60000033 | 60005 | 60007 | 60008 => CallStyle::Replace,
        // Samples, facts of the process, counters and MPI arguments.
        30000000..=30000199 | 40000005..=40000999 | 41999999..=47999999 => CallStyle::None,
        50000000..=50999999 => CallStyle::None,
        // Source lines, ids, addresses, task counts and callers.
        60000118..=60000124 | 60000028 | 60000032 | 65000000 | 65000001 => CallStyle::None,
        70000000..=70000100 | 80000000..=80000100 => CallStyle::None,
        _ if OWN_EVENT_TYPES.contains(&event_type) => CallStyle::None,
        _ => return None,
    })
}
