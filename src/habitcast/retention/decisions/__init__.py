"""What to do with retention forecasts, and whether it worked."""
