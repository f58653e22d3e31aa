"""Find where a judge errs on the tune split, and build a better one."""
