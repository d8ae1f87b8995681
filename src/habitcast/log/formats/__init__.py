"""What a table's columns and events mean, in each export that is recognised."""
