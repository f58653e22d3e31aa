"""Readers and writers of tables, set folders and other tools' files."""
