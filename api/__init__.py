"""Tells whether a search, recommendation, RAG or LLM system got better or worse."""
