"""Take an import out of the tables, and renumber what came after it."""
