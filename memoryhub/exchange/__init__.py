"""Files that come into a space."""
