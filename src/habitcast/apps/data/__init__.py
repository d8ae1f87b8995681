"""From a log to what a next-app method sees: a timeline, a task, and queries in blocks."""
