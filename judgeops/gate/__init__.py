"""The gate: whether a judge is fit, unfit, undecided or stale."""
