"""Which memories came from which, and taking back a memory or a source with all that came of it."""
