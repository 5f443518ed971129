"""What every supervised team shares: its settings, slots, supervisor, memory and report."""
