"""Use a team's server from another machine."""
