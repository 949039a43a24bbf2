class EmbedderDown(Exception):
    """No vectors can be had just now. Writes and searches go on by keywords."""


class TextRefused(EmbedderDown):
    """The embedder works, and will not take one of these texts."""
