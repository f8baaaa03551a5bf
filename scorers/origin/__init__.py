"""How a system came by its answer, read from the `evidence` in its outputs."""
