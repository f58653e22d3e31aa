"""Probes: tests of a judge for bias. Their verdicts are never stored, and enter no error rate."""
