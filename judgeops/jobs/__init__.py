"""Background work: scheduled checks, recalibration, alert deliveries and long judge runs."""
