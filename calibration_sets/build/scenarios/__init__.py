"""Task templates, one module per task type."""
