"""What a table's columns mean, and how their values are read."""
