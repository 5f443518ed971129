"""A module path that stored models name."""
