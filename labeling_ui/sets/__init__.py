"""The home page, and the pages and API of a set."""
