"""A run as one SELECT, from a warehouse's raw tables to each entity's segment."""
