"""Gates, their verdicts, and the choice among candidates."""
