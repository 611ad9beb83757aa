"""The sweep: the time and memory of every feature, through Python and the command line."""
