"""Drift monitors: their timelines, forms, API and metrics."""
