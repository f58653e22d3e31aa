"""The rater's screen."""
