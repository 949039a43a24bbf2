"""Refusals. Actions raise them, and each door words them in its own way."""


class Refusal(Exception):
    """The message is for the caller to read. `field` is the part of the input at fault, if one is."""

    status = 400

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message = message
        self.field = field


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422
