"""The produce step: puts the cases to the live systems."""
