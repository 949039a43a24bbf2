from datetime import datetime


class ModelUnavailable(Exception):
    """A model cannot be used just now. The message is stored and shown, so it quotes no key and no user's text."""

    def __init__(self, message: str, *, retry_at: datetime | None = None, is_temporary: bool = True) -> None:
        super().__init__(message)
        self.retry_at = retry_at
        """The time before which the model must not be asked again, if there is one."""
        self.is_temporary = is_temporary
        """False if asking again in a few seconds would be of no use."""


class MaybeTooLarge(ModelUnavailable):
    """The service failed in a way that can mean either an outage or a request that is too large for it."""


class RequestRefused(MaybeTooLarge):
    """The service blames the request. The cause may be its text, a feature that it asks for, or the account."""

    def __init__(self, message: str) -> None:
        super().__init__(message, is_temporary=False)
