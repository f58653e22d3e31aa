"""What follows an incident: regrade, ask for labels and decide again."""
