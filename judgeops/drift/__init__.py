"""Notice that a judge or its traffic has changed, recalibrate it, and send an alert.

`monitors` sets a monitor up. `check` runs its `triggers`, whose findings open one of the
`incidents`. `recalibration` then works on that incident until the gate can decide.
"""
