"""One module or subpackage for each family of scorers."""
