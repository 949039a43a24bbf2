"""Pure functions from a memory to a finding."""
