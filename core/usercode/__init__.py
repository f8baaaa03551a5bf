"""Finding, shipping and calling the Python functions that a suite names."""
