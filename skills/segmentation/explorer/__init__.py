"""The explorer: a run to compare, cross, map and edit."""
