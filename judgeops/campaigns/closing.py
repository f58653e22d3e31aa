"""Moved to `rounds`."""

from judgeops.campaigns.rounds import closed_campaigns, record_closed

__all__ = ["closed_campaigns", "record_closed"]
