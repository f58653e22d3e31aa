"""What a set is, whether it came from a table, a folder or the store. No I/O."""
