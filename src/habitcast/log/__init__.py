"""Files and tables in, one validated `EventLog` out."""
