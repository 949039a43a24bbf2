"""The `memoryhub` command."""
