"""How progress and results are shown to a person."""
