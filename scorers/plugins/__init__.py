"""Scorers that other packages bring."""
