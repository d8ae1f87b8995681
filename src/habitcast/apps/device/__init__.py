"""One user's forecasts, an event at a time, from state that a phone can keep."""
