"""Crystal structures: a library, their match with an image, and their properties."""
