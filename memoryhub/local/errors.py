class StartError(Exception):
    """Something cannot start. The message is one line, and says what to do about it."""
