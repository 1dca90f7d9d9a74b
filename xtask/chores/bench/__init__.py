"""Times the release binary beside DuckDB and Polars, and judges it against its targets."""
