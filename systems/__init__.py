"""Systems that are called during the run: a Python function, an HTTP endpoint or a chat model."""
