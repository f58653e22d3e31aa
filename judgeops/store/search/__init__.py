"""The index of the words in a set's items."""
