"""Items with their own `checks`, as the rows of a pool and back."""
