//! Writes Chrome trace JSON and Perfetto protobuf.

use tracecvt_flow::Target;
use tracecvt_model::{Error, Result, Writer};

/// The form of the output file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Chrome trace JSON.
    Json,
    /// Chrome trace JSON in gzip members.
    JsonGzip,
    /// Perfetto's own format, with compressed packets.
    Protobuf,
}

/// A writer of one timeline, or of one per window of `split_every` nanoseconds.
pub fn create(_: &Target, _: Encoding, _split_every: Option<i64>) -> Result<Box<dyn Writer>> {
    Err(Error::usage("Perfetto output is not written yet"))
}
