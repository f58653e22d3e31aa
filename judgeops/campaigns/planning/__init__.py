"""Choose the items whose labels will tell most. A pool goes in, and a plan comes out."""
