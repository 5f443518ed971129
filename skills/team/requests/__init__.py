"""The rules that read a request. What they cannot read they refuse, and never guess at."""
