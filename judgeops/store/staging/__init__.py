"""Import records atomically, in short transactions that do not block raters; see `tables.sets`."""
