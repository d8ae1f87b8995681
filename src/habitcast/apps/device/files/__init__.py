"""The files that Python and the phone library share."""
