"""Working tables: load, query, clean, explore and chart them."""
