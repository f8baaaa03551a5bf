"""The suite's model, its validation and its messages."""
