//! The calls that stay open from one slice of time to the next.
//!
//! Only one thread at a time works here, and thousands of ranks each leave calls open in every
//! slice. So a lane is looked up once a slice, and all stacks share one pool.

use foldhash::HashMap;
use tracecvt_model::Result;

use super::{
    Lane, lane,
    pairing::{Entered, LocalCall, Pairing},
};

#[derive(Default)]
pub(super) struct OpenCalls {
    stack_of_lane: HashMap<Lane, u32>,
    stacks: Vec<Stack>,
    /// Each call with the place of the one that it lies in.
    pool: Vec<(Entered, u32)>,
    free: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Stack {
    depth: i32,
    /// A place in the pool, unless the depth is 0.
    innermost: u32,
}

impl OpenCalls {
    /// Takes in the next slice. Returns how deep each stretch lies, and the calls that it ends.
    pub(super) fn join(
        &mut self,
        slice: &Pairing,
        left_open: &[&LocalCall],
    ) -> Result<(Vec<i32>, Vec<Entered>)> {
        let stacks: Vec<usize> = slice.lanes().map(|lane| self.stack_of(lane)).collect();
        let mut depths = Vec::with_capacity(slice.stretches.len());
        let mut ended = Vec::with_capacity(left_open.len());
        for stretch in &slice.stretches {
            let stack = stacks[stretch.lane as usize];
            depths.push(self.stacks[stack].depth);
            self.add_inner_time(stack, stretch.inner_ns);
            if let Some(time) = stretch.exit
                && let Some(mut outer) = self.pop(stack)
            {
                self.add_inner_time(stack, outer.exit(time)?);
                ended.push(outer);
            }
        }
        for local in left_open {
            self.push(stacks[slice.stretches[local.stretch as usize].lane as usize], local.entered);
        }
        Ok((depths, ended))
    }

    /// The calls that never ended, in order of entry.
    pub(super) fn take_all(&mut self) -> Vec<Entered> {
        let mut calls = Vec::new();
        for stack in 0..self.stacks.len() {
            calls.extend(std::iter::from_fn(|| self.pop(stack)));
        }
        *self = OpenCalls::default();
        calls.sort_unstable_by_key(|Entered { call, .. }| {
            (call.time, call.offset, lane(call.place, call.event_type), call.depth)
        });
        calls
    }

    fn stack_of(&mut self, lane: Lane) -> usize {
        let new_stack = || {
            self.stacks.push(Stack::default());
            self.stacks.len() as u32 - 1
        };
        *self.stack_of_lane.entry(lane).or_insert_with(new_stack) as usize
    }

    fn push(&mut self, stack: usize, mut entered: Entered) {
        let Stack { depth, innermost } = self.stacks[stack];
        entered.call.depth = depth;
        let place = self.free.pop().unwrap_or(self.pool.len() as u32);
        match self.pool.get_mut(place as usize) {
            Some(freed) => *freed = (entered, innermost),
            None => self.pool.push((entered, innermost)),
        }
        self.stacks[stack] = Stack { depth: depth + 1, innermost: place };
    }

    fn pop(&mut self, stack: usize) -> Option<Entered> {
        let Stack { depth: depth @ 1.., innermost } = self.stacks[stack] else { return None };
        let (entered, outer) = self.pool[innermost as usize];
        self.free.push(innermost);
        self.stacks[stack] = Stack { depth: depth - 1, innermost: outer };
        Some(entered)
    }

    fn add_inner_time(&mut self, stack: usize, ns: i64) {
        if let Stack { depth: 1.., innermost } = self.stacks[stack]
            && ns != 0
        {
            let inner_ns = &mut self.pool[innermost as usize].0.inner_ns;
            *inner_ns = inner_ns.saturating_add(ns);
        }
    }
}
