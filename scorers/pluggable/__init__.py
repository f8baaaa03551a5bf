"""Scores that come from outside: a Python function, a program in any language, or a column."""
