"""Ranking metrics, from file to measure in columns."""
