"""`habit`: weighted sums over a user's past launches, scored by a small network."""
