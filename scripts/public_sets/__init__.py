"""Build the public sets from their upstream repositories. See docs/public-sets.md."""
