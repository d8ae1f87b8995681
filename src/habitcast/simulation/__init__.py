"""The behaviour of simulated people and their phones. `habitcast.simulate` writes it out as a log."""
