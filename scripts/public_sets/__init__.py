"""Build the public sets from their upstream repositories. See docs/reference/public-sets.md."""
