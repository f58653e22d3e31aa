"""Campaigns: recorded random draws of items for raters, in rounds."""
