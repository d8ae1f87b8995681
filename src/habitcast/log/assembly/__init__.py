"""From tables to one log. `export` runs the steps: `rows` for each table, one `plan`, then `combine` by user."""
