"""The gate: whether a judge is fit, unfit, undecided or stale.

`decision` is the entry point. It has `limit_checks` give each limit the test that
`error_budget` allows, and combines the outcomes that `scope` needs. `labels_needed` estimates what
would settle an open limit. `messages` puts each limit into words, and `findings` sums them up.
"""
