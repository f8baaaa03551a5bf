"""The one reading layer for users' files."""
