"""Records, file readers, the store, statistics and gates."""
