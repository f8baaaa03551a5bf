"""Runs a suite as a pytest test."""
