"""From events to a scaled matrix with a row per entity."""
