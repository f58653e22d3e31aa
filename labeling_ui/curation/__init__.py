"""A set's Data tab, and the page that confirms a change."""
