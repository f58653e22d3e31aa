"""The gate: whether a judge is fit, unfit, undecided or stale.

`decision` is the entry point. It has `limit_checks` test each limit at the level that
`error_budget` allows, and combines the outcomes. `labels_needed` estimates what would settle an
open limit, and `messages` puts the numbers into words.
"""
