"""The logs of other evaluation tools, each read as a table of ordinary rows."""
