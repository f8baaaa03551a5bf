"""The call step: sends the judges' admitted requests."""
