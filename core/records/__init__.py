"""What a run reads and what it finds: cases, outputs, measures and the report."""
