"""A set's judges: their versions, runs, probes and uses."""
