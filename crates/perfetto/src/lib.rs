//! Writes Chrome trace JSON and Perfetto protobuf.
