"""People and their roles, invitations, sessions and API tokens."""
