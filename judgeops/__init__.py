"""Find out when a model judge deserves trust, for the fewest human labels."""
