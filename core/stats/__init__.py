"""Pooled values, intervals and paired comparisons, from the table of measures alone."""
