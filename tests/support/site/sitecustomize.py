"""Runs first in every Python process of the tests. Garbage collection would take a sixth of their start-up."""

import gc

gc.set_threshold(50_000, 20, 20)
