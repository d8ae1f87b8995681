"""What a log says of the past: which groups changed, how newcomers stay, and what early behaviour goes with staying."""
