"""From rows and polls, as people and phones give them, to the events that a device records."""
