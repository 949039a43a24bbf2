"""Writing and editing memories. `write_rules.py` decides what becomes of each write."""
