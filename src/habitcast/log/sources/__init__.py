"""From paths, archives and in-memory tables to `Table`s, whatever their columns mean."""
