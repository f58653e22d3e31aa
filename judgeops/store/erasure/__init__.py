"""Finding every stored copy of a text or a name, and keeping it from coming back."""
