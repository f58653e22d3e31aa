"""Call judges: on a set's items in `run`, and on a system's outputs in `grading`."""
