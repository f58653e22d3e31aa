"""Add records to a set, all or nothing, without keeping raters waiting; see `tables.sets`."""
