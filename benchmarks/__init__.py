"""Measurements of judgeops and its peers. Run them with `python -m benchmarks`."""
