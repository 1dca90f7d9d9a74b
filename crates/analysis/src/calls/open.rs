//! The calls that stay open from one slice of time to the next.

use foldhash::HashMap;
use tracecvt_model::Result;

use super::{
    Lane, lane,
    pairing::{Entered, Stretch},
};

#[derive(Default)]
pub(super) struct OpenCalls(HashMap<Lane, Vec<Entered>>);

impl OpenCalls {
    /// Takes in the next slice's stretches. Returns how deep each lies, and the calls they end.
    pub(super) fn resolve(&mut self, stretches: &[Stretch]) -> Result<(Vec<i32>, Vec<Entered>)> {
        let (mut depths, mut ended) = (Vec::with_capacity(stretches.len()), Vec::new());
        for stretch in stretches {
            let Some(stack) = self.0.get_mut(&stretch.lane) else {
                depths.push(0);
                continue;
            };
            depths.push(stack.len() as i32);
            add_inner_time(stack, stretch.inner_ns);
            if let Some(time) = stretch.exit
                && let Some(mut outer) = stack.pop()
            {
                add_inner_time(stack, outer.exit(time)?);
                ended.push(outer);
            }
            if stack.is_empty() {
                self.0.remove(&stretch.lane);
            }
        }
        Ok((depths, ended))
    }

    pub(super) fn push(&mut self, mut entered: Entered) {
        let stack = self.0.entry(lane(entered.call.place, entered.call.event_type));
        let stack = stack.or_insert_with(|| Vec::with_capacity(1));
        entered.call.depth = stack.len() as i32;
        stack.push(entered);
    }

    /// The calls that never ended, in order of entry.
    pub(super) fn take_all(&mut self) -> Vec<Entered> {
        let mut calls: Vec<_> = std::mem::take(&mut self.0).into_values().flatten().collect();
        calls.sort_unstable_by_key(|Entered { call, .. }| {
            (call.time, call.offset, lane(call.place, call.event_type), call.depth)
        });
        calls
    }
}

fn add_inner_time(stack: &mut [Entered], ns: i64) {
    if let Some(outer) = stack.last_mut() {
        outer.inner_ns = outer.inner_ns.saturating_add(ns);
    }
}
