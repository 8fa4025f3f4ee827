"""What the result pages and the report share: tables, sentences and figures, and the report itself."""
