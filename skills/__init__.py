"""Plain functions on tables and arrays: no Prefect, no language model."""
