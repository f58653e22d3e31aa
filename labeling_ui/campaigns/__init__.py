"""A lead's pages for drawing rounds, following raters and adjudicating."""
