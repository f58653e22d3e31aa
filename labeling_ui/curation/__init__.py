"""A set's Manage page, and the page that confirms a change."""
