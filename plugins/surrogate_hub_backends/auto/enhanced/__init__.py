"""`auto` for runs that bring their gradients."""
