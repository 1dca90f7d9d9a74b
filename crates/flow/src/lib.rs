//! The parallel driver of tracecvt, with its chunked input and its spills.
