"""The backends that ship with Surrogate Hub. Each registers as any other plugin would."""
