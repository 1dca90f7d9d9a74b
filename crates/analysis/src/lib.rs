//! What tracecvt derives from rows: calls, counts, efficiency and profiles.
