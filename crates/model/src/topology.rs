//! The applications, ranks, threads and nodes that a trace declares.

use crate::{Error, Place, Result, format_count};

/// The most threads that a trace may declare.
pub const MAX_THREADS: usize = 1 << 24;

/// One rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    /// How many threads it has.
    pub threads: u32,
    /// Its node, counted from 1; 0 is none.
    pub node: u32,
    /// The place of its first thread among all threads.
    first_thread: u32,
}

/// What a trace's header declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    /// The number of CPUs of each node; empty where no resources are declared.
    pub node_cpus: Vec<u32>,
    tasks: Vec<Task>,
    first_task_of_app: Vec<u32>,
}

impl Topology {
    /// Begins the next application.
    pub fn push_app(&mut self) {
        self.first_task_of_app.push(self.tasks.len() as u32);
    }

    /// Adds a rank to the last application, unless that passes [`MAX_THREADS`].
    pub fn push_task(&mut self, threads: u32, node: u32) -> Result<()> {
        let first_thread = self.thread_count();
        if first_thread + threads as usize > MAX_THREADS || self.tasks.len() == MAX_THREADS {
            let limit = format_count(MAX_THREADS as u64);
            return Err(Error::input(format!(
                "the trace has more than the limit of {limit} threads"
            )));
        }
        self.tasks.push(Task { threads, node, first_thread: first_thread as u32 });
        Ok(())
    }

    /// The number of applications.
    pub fn app_count(&self) -> usize {
        self.first_task_of_app.len()
    }

    /// The ranks of all applications.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// The ranks of one application; none if it is not declared.
    #[inline]
    pub fn tasks_of(&self, app: i32) -> &[Task] {
        let Some(&first) = self.first_task_of_app.get(app as usize) else { return &[] };
        let end = self
            .first_task_of_app
            .get(app as usize + 1)
            .map_or(self.tasks.len(), |&end| end as usize);
        &self.tasks[first as usize..end]
    }

    /// A rank, if it is declared.
    #[inline]
    pub fn task(&self, app: i32, rank: i32) -> Option<&Task> {
        self.tasks_of(app).get(rank as usize)
    }

    /// The number of threads in all ranks.
    pub fn thread_count(&self) -> usize {
        self.tasks.last().map_or(0, |task| (task.first_thread + task.threads) as usize)
    }

    /// A thread's place among all threads, if it is declared.
    #[inline]
    pub fn thread_index(&self, place: Place) -> Option<usize> {
        let task = self.task(place.app, place.rank)?;
        ((place.thread as u32) < task.threads)
            .then(|| task.first_thread as usize + place.thread as usize)
    }

    /// All threads in order, with no CPU.
    pub fn threads(&self) -> impl Iterator<Item = Place> {
        self.threads_from(0)
    }

    /// The threads from the one at `index` on.
    pub fn threads_from(&self, index: usize) -> impl Iterator<Item = Place> {
        let first_task =
            self.tasks.partition_point(|task| (task.first_thread + task.threads) as usize <= index);
        (first_task..self.tasks.len()).flat_map(move |at| {
            let task = self.tasks[at];
            let app = self.first_task_of_app.partition_point(|&first| first as usize <= at) - 1;
            let rank = at as i32 - self.first_task_of_app[app] as i32;
            let skipped = (index as u32).saturating_sub(task.first_thread);
            (skipped..task.threads).map(move |thread| Place {
                cpu: -1,
                app: app as i32,
                rank,
                thread: thread as i32,
            })
        })
    }
}
