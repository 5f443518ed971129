"""Measure Segmentry's quality and speed beside what an analyst would write instead."""
