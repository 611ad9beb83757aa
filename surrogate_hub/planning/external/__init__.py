"""An external program as the simulator."""
