"""From events to a tamed matrix with a row per entity."""
