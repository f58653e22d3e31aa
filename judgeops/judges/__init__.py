"""Call judges, grade with them, and probe them for bias."""
