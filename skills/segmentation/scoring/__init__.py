"""Labelling new data with a fitted model, and measuring drift."""
