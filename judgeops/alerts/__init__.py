"""Alerts: what they say, where they go, and the outbox that delivers them."""
