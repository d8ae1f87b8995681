"""The second pass over a log: each user's rows are brought together, sorted and cleaned under the `Plan`."""
