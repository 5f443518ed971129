"""From what people wrote to points, and back to words."""
