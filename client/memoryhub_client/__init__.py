"""The Python client for memoryhub."""
