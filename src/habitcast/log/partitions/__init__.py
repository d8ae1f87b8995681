"""A log of any size as ranges of users, of which one at a time is in memory."""
