"""Describing segments in words that the data supports."""
