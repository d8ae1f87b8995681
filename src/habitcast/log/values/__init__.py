"""Single cells: ids, numbers, times and zones, as people spell them."""
