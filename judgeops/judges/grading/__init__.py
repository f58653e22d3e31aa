"""Grading a system's outputs with a judge that has passed the gate."""
