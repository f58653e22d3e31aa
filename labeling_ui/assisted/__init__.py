"""Assisted review: the steps that a rater takes, and the findings that a lead reads."""
