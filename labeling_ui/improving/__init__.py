"""The page that builds a better judge."""
