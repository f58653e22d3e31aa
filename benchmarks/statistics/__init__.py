"""Benchmarks of coverage, error rates and labels needed."""
