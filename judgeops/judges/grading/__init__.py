"""Grading a system's outputs with a judge that is fit to."""
