"""Tests of whether a judge or its traffic has changed, and their levels."""
