"""Reading options and the user's words into wishes. Nothing else reads them."""
