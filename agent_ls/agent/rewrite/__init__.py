"""Rewriting in place: one request to the model, with no tools, whose reply takes the place of a range."""
