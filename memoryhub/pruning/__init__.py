"""Pruning rules, previews and runs."""
