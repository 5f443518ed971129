"""Run folders, the pointer to the latest, and writes to a database."""
