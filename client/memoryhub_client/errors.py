from collections.abc import Mapping


class HubError(Exception):
    pass


class Unavailable(HubError):
    """No answer came, or the hub failed. A write may have been stored all the same."""


class Refused(HubError):
    """The hub stored nothing, and asking again will not help. `fields` has the cause for each field at fault."""

    def __init__(self, detail: str, status: int, fields: Mapping[str, str]) -> None:
        super().__init__(detail, status, fields)
        self.detail, self.status, self.fields = detail, status, fields

    def __str__(self) -> str:
        return f"{self.detail} ({self.status})"
