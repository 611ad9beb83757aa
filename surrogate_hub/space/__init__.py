"""Where the inputs lie: bounds, distributions, and designs that fill them."""
