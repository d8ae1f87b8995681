"""On how many of the coming days each user will be active."""
