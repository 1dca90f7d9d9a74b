//! Reads and writes Paraver traces.
