"""The DuckDB file, the arrays and models beside it, and all SQL that touches them."""
