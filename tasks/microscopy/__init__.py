"""The microscopy team's agents."""
