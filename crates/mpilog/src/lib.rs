//! Reads job logs and MPI debug logs.
//!
//! A log is cut into `blocks`. Each is `scan`ned on any thread, which recognises the lines that
//! stand alone. An ordered step then `untangle`s what was torn, and the `dialects` turn the lines
//! into `rows`.

mod blocks;
mod clock;
mod detect;
mod dialects;
mod failures;
mod layout;
mod line;
mod mend;
mod places;
mod reader;
mod rows;
mod scan;
mod untangle;

pub use detect::detect;
pub use reader::LogReader;
