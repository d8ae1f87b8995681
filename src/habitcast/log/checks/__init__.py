"""The reading is tested against the values. Each check finds it fine, mends it, or asks. `stage` has the table."""
