"""What a flat table's columns hold, and how their cells are read."""
