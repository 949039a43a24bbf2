"""The experiments of `memoryhub simulate`."""
