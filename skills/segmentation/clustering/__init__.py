"""Finding, testing and assigning segments."""
