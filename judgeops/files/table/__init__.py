"""Bytes on disk as rows under named columns, whatever the file's format."""
