"""What the two smaller teams deliver: an answer, and its page."""
