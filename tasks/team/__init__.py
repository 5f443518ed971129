"""The data team's workers."""
