"""From checked arrays to a fitted model, and from its posteriors to the user's units."""
