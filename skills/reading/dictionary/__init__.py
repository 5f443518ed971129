"""The dictionary, its files, and what a run stores of it."""
