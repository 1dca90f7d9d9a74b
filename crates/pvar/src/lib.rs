//! Reads catalogues and dumps of MPI_T performance variables.
