"""A field as a few latent scalars: its alignment, reduced basis, and the emulator of those."""
