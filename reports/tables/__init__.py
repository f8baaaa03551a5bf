"""Systems by metrics: one table, and the ways to write it."""
