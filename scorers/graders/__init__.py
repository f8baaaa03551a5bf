"""Graders: rules that give each answer a verdict."""
