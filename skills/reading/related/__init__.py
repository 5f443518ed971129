"""Several tables as one source: their joins, the filter, and the rows that they make."""
