"""Choosing the runs: first designs, the next batch for a goal, and a loop around both."""
