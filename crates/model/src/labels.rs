//! The names that a `.pcf` gives to states, types and values.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;

/// What is declared about an event type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventType {
    /// The type's label; empty where it has none.
    pub label: String,
    /// The labels of its values. Types declared together share them.
    pub values: Arc<HashMap<i128, String>>,
    /// How many of a value's digits are decimals.
    pub precision: Option<u32>,
}

impl EventType {
    /// `value` scaled by the type's precision, if it has one.
    #[inline]
    pub fn real(&self, value: i128) -> Option<f64> {
        self.precision.map(|decimals| value as f64 / 10f64.powi(decimals as i32))
    }
}

/// The labels of a trace. Hash order is not stable: sort before writing them out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    /// The states' labels.
    pub states: HashMap<i64, String>,
    /// The declared event types.
    pub types: HashMap<i64, EventType>,
}

impl Labels {
    /// The state's label, or its number.
    pub fn state_name(&self, state: i64) -> Cow<'_, str> {
        label_or_number(self.states.get(&state), state)
    }

    /// The type's label, or its number.
    pub fn type_name(&self, event_type: i64) -> Cow<'_, str> {
        label_or_number(self.types.get(&event_type).map(|known| &known.label), event_type)
    }

    /// The value's label.
    #[inline]
    pub fn value_label(&self, event_type: i64, value: i128) -> Option<&str> {
        self.types.get(&event_type)?.values.get(&value).map(String::as_str)
    }

    /// The value's label, or the type's name where the value has none that tells calls apart.
    pub fn call_name(&self, event_type: i64, value: i128) -> Cow<'_, str> {
        let tells = |label: &&str| {
            !label.eq_ignore_ascii_case("begin") && !label.eq_ignore_ascii_case("end")
        };
        match self.value_label(event_type, value).filter(tells) {
            Some(label) => Cow::Borrowed(label),
            None => self.type_name(event_type),
        }
    }
}

fn label_or_number(label: Option<&String>, number: i64) -> Cow<'_, str> {
    match label {
        Some(label) if !label.is_empty() => Cow::Borrowed(label),
        _ => Cow::Owned(number.to_string()),
    }
}
