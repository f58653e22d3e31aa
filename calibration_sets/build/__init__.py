"""Rebuilds the demo set: `python -m calibration_sets.build`."""
