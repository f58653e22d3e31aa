"""Moved to `rounds`."""

from judgeops.campaigns.rounds import RoundOrder

__all__ = ["RoundOrder"]
