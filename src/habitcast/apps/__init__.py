"""Which app each user opens next."""
