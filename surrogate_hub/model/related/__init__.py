"""Outputs that borrow strength from others that are predicted better."""
