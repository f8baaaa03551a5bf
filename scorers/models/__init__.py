"""Scorers that ask a model. Every metric of theirs is named `model/…`."""
