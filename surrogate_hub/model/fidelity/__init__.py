"""Several fidelities: each level is modelled from the one below it, and its own runs."""
