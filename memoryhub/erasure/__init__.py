"""Removing a memory or a scope for good. `actions.py` runs it, and each `of_` module blanks one group of tables."""
