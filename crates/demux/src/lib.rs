//! Splits an MPI launcher's tagged output into each rank's whole lines.
