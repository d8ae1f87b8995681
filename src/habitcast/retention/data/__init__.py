"""From a log to what a retention method sees: each user's days up to the as-of day."""
