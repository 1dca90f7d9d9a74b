//! Counts the exits that close no call, as a filter or an edit of a table can leave them.

use foldhash::HashMap;

use super::edges::StackKey;

/// What a run of records does to each stack.
#[derive(Default)]
pub(super) struct LoneExits(HashMap<StackKey, Effect>);

#[derive(Default)]
struct Effect {
    /// The exits of calls that began before the run.
    exits: u64,
    open: u64,
}

impl Effect {
    fn append(&mut self, later: Effect) {
        let closed = self.open.min(later.exits);
        self.exits += later.exits - closed;
        self.open = self.open - closed + later.open;
    }
}

impl LoneExits {
    pub(super) fn add(&mut self, stack: StackKey, is_exit: bool) {
        let effect = Effect { exits: is_exit.into(), open: (!is_exit).into() };
        self.0.entry(stack).or_default().append(effect);
    }

    pub(super) fn append(&mut self, later: LoneExits) {
        for (stack, effect) in later.0 {
            self.0.entry(stack).or_default().append(effect);
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.0.values().map(|effect| effect.exits).sum()
    }
}
