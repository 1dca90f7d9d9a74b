//! The schema of tracecvt's table, and its Parquet writer and reader.
