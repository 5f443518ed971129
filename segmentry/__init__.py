"""Segmentry."""
