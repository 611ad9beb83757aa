"""One description of a predictor, and the formats that are printed from it."""
