"""Holds a replayed run against the stored one."""
