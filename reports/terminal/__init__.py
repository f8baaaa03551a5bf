"""What the commands print. `screen.py` and `progress.py` import nothing heavy, so that a message comes at once."""
