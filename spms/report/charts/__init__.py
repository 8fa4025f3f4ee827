"""Tidy table in, Altair chart out. The pages and the report share these."""
