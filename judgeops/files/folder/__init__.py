"""A set as a folder of files, read and written."""
