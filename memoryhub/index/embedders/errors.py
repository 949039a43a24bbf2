from datetime import timedelta


class EmbedderDown(Exception):
    """No vectors can be had just now. Writes and searches go on by keywords.

    The message is shown on pages, so it quotes no key, no text and nothing that the service said.
    """

    def __init__(self, message: str, *, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class MaybeTooLarge(EmbedderDown):
    """The service failed in a way that can mean an outage, or a request that is too large for it."""


class TextRefused(MaybeTooLarge):
    """The service blames the request, so sending the same one again is of no use."""


class OtherSize(EmbedderDown):
    """The service's vectors cannot be compared with those that it made before."""

    def __init__(self, now: int, before: int) -> None:
        super().__init__(f"It now answers with {now:,} dimensions, and its earlier vectors have {before:,}.")
