//! The rows that tracecvt's readers give and its writers take.
