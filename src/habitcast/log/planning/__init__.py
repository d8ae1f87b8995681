"""The first pass over a log: each table becomes rows and a `Survey`, and the surveys become one `Plan`."""
