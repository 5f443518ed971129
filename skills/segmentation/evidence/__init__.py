"""How proposed segments are measured, ranked and put into words."""
