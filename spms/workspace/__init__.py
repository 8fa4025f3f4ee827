"""The DuckDB file, the arrays and models beside it, and background jobs."""
