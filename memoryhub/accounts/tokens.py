import hashlib


def digest(token: str) -> str:
    """What is stored in place of a token. Tokens are long and random, so a quick hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
