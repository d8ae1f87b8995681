"""`habit`, the default: each user's distribution of active days, from which the median, the mean and P(0) are read."""
