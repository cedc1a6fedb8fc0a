"""A Dataset of the user's own, whose results are the records."""
