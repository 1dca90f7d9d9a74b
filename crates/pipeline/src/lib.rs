//! Converts the evidence of MPI runs: the front door of the tracecvt library.
