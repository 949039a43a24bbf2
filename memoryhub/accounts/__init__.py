"""People, roles and API keys."""
