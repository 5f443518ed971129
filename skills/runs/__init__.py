"""Run folders, and comparisons between runs."""
