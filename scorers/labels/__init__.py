"""Scores that people give, and that the store keeps."""
