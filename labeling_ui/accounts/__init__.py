"""Signing in, and the pages for people, invitations and tokens."""
