"""The score step: a shard of cases in, and its finished, checked measures out."""
