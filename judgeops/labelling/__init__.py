"""Raters at work: consent, claims, labels, agreement and adjudication."""
