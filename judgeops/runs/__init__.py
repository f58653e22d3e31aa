"""Score runs, compare them, and make the release call."""
