"""Assisted review: what seeing the judge's verdict does to raters."""
