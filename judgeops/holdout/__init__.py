"""The only way to figures from a stored holdout: it decides who sees what, and records each try."""
