"""A fitted run as one SQL query, for a warehouse."""
