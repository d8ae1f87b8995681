"""What every part of habitcast shares. Nothing here knows about logs or forecasts."""
