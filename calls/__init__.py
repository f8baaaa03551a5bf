"""Calling a service: endpoints, replies, retries, the cache, secrets and templates."""
