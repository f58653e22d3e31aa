"""Assisted review: the raters' way through it, and the lead's findings."""
