"""A run as a deck and as a workbook."""
