"""What a run stores, and how it compares with the one before."""
