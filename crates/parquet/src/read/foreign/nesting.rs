//! The depth and self time of calls that have none, as far as their times show them.

use foldhash::HashMap;
use tracecvt_model::{Batch, Call, Error, Result, format_count};

/// Calls nest per thread and type.
type Lane = ((i32, i32, i32), i64);

/// Takes calls in order of time, outermost first, and gives each back once it has ended.
#[derive(Default)]
pub(super) struct Nesting {
    stacks: HashMap<Lane, Vec<Open>>,
}

struct Open {
    call: Call,
    caller: Option<String>,
    end: i64,
    /// The time of the calls right inside it.
    inner: i64,
}

impl Nesting {
    /// Replaces the batch's calls with those that end before they begin.
    pub(super) fn add(&mut self, batch: &mut Batch) -> Result<()> {
        let (calls, callers) =
            (std::mem::take(&mut batch.calls), std::mem::take(&mut batch.callers));
        for mut call in calls {
            let stack = self.stacks.entry((call.place.thread_key(), call.event_type)).or_default();
            let end = call.duration.map_or(i64::MAX, |duration| call.time + duration.max(0));
            while let Some(earlier) = stack.pop_if(|open| open.end <= call.time || open.end < end) {
                earlier.close(batch);
            }
            if stack.len() == Call::MAX_DEPTH as usize {
                let limit = format_count(Call::MAX_DEPTH as u64);
                return Err(Error::input(format!(
                    "calls nest deeper than the limit of {limit} on rank {}",
                    call.place.rank
                )));
            }
            if let Some(outer) = stack.last_mut() {
                outer.inner = outer.inner.saturating_add(call.duration.unwrap_or(0).max(0));
            }
            call.depth = stack.len() as i32;
            stack.push(Open {
                call,
                caller: call.caller.map(|index| callers[index as usize].clone()),
                end,
                inner: 0,
            });
        }
        Ok(())
    }

    /// Adds the calls that no later one has ended.
    pub(super) fn finish(&mut self, batch: &mut Batch) {
        let mut stacks: Vec<_> = self.stacks.drain().collect();
        stacks.sort_unstable_by_key(|(lane, _)| *lane);
        stacks.into_iter().flat_map(|(_, stack)| stack).for_each(|open| open.close(batch));
    }
}

impl Open {
    fn close(self, batch: &mut Batch) {
        let shown = self.call.duration.map(|duration| duration - self.inner.min(duration.max(0)));
        let caller = self.caller.as_ref().map(|_| batch.callers.len() as u32);
        batch.calls.push(Call { self_ns: self.call.self_ns.or(shown), caller, ..self.call });
        batch.callers.extend(self.caller);
    }
}
