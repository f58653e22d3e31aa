"""Notice that a judge or its traffic has changed, recalibrate, and tell someone."""
