"""From a table or a log to named, checked segments."""
