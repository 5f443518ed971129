"""The ways to propose segments. Each is one file, and one row of `table.py`."""
