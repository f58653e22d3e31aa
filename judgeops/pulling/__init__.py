"""Reading traces, scores and annotations from the tools that hold them."""
