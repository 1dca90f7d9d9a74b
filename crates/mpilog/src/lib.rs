//! Reads job logs and MPI debug logs.
