"""Changing what is stored: undoing, retiring, erasing, deleting and renaming."""
