"""Durable background work: scheduled checks, recalibration, deliveries and long judge runs."""
