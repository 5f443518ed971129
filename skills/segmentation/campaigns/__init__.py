"""From segments to an audience, and from its results to an effect."""
