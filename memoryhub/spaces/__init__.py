"""Spaces, their scopes and their policy."""
