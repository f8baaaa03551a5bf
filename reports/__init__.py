"""Renderings of a finished run. Nothing here computes a figure of its own."""
