"""Talking to a hub, with no I/O of its own.

Whatever needs the hub is a generator of `Steps`. It yields a request to send, or seconds to wait, and is sent the
response or the failure. `Hub` and `AsyncHub` differ only in how they carry out a step.
"""

import json
import os
import random
from collections.abc import Generator, Mapping
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic_core import to_jsonable_python

from memoryhub_client.errors import HubError, Refused, Unavailable

T = TypeVar("T")
Reply = httpx.Response | httpx.RequestError | None
Steps = Generator[httpx.Request | float, Reply, T]

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 5.0

_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TURNED_AWAY = {429, 503}
_CUT_OFF = {408, 502, 504}


class Link:
    def __init__(self, url: str | None, key: str | None, space: str | None, retries: int) -> None:
        self.url = _setting("url", url).rstrip("/").removesuffix("/api/v1")
        if not _is_address(self.url):
            raise ValueError(f"The hub's url should look like http://127.0.0.1:8000, not {self.url!r}.")
        token = _setting("key", key)
        if not (token.isascii() and token.isprintable()):  # Or httpx would put it in an error.
            raise ValueError("The key has characters that no key has. Make one with `memoryhub key create`.")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.space = space or os.environ.get("MEMORYHUB_SPACE")
        self.retries = retries

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Steps[Any]:
        return self.call("GET", path, query=query, repeatable=True)

    def post(self, path: str, body: Mapping[str, Any], *, repeatable: bool) -> Steps[Any]:
        return self.call("POST", path, body=body, repeatable=repeatable)

    def call(
        self,
        method: str,
        path: str,
        *,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
        repeatable: bool,
    ) -> Steps[Any]:
        """`path` is under the space. Only a call that is `repeatable` is sent again once it may have arrived."""
        space = self.space or (yield from self._find_space())
        request = httpx.Request(
            method,
            f"{self.url}/api/v1/spaces/{quote(space, safe='')}{path}",
            params={name: _in_url(value) for name, value in (query or {}).items() if value is not None} or None,
            content=None if body is None else json.dumps(body, default=_plain),
            headers=self._headers,
        )
        return (yield from self._exchange(request, repeatable))

    def _find_space(self) -> Steps[str]:
        request = httpx.Request("GET", f"{self.url}/api/v1/spaces?limit=2", headers=self._headers)
        match (yield from self._exchange(request, repeatable=True))["items"]:
            case [{"slug": str(slug)}]:
                self.space = slug
                return slug
        raise HubError("This key is not bound to one space. Pass `space`, or set MEMORYHUB_SPACE.")

    def _exchange(self, request: httpx.Request, repeatable: bool) -> Steps[Any]:
        reply = yield request
        for attempt in range(self.retries):
            if not _worth_retrying(reply, repeatable):
                break
            yield _pause(attempt, reply)
            reply = yield request
        if not isinstance(reply, httpx.Response):
            raise Unavailable(f"The hub at {self.url} did not answer: {reply!r}") from reply
        return self._read(reply)

    def _read(self, response: httpx.Response) -> Any:
        status = response.status_code
        try:
            document = response.json()
        except ValueError:
            document = None
        if response.is_success and document is not None:
            return document
        problem = document if isinstance(document, dict) and "detail" in document else {}
        if response.is_server_error or status in _TURNED_AWAY | _CUT_OFF:
            raise Unavailable(
                f"The hub at {self.url} failed: {problem.get('detail', response.reason_phrase)} ({status})"
            )
        if not problem:
            said = f"a redirect to {response.headers['Location']}" if response.has_redirect_location else status
            raise HubError(f"{self.url} answered with {said}, and not as a hub does. Check the url.")
        raise Refused(problem["detail"], status, {each["field"]: each["message"] for each in problem.get("errors", ())})


def _setting(name: str, given: str | None) -> str:
    variable = f"MEMORYHUB_{name.upper()}"
    if not (value := (os.environ.get(variable, "") if given is None else given).strip()):
        raise ValueError(f"The hub's {name} is missing. Set {variable}, or pass `{name}`.")
    return value


def _is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    return parsed.scheme in {"http", "https"} and bool(parsed.host)


def _in_url(value: Any) -> str:
    if isinstance(value, Mapping):
        return json.dumps(value, default=_plain, separators=(",", ":"))
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _plain(value: Any) -> Any:
    """Times, ids, mappings and NumPy's arrays, as JSON has them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _worth_retrying(reply: Reply, repeatable: bool) -> bool:
    if isinstance(reply, httpx.Response):
        return reply.status_code in _TURNED_AWAY or (repeatable and reply.status_code in _CUT_OFF)
    return repeatable or isinstance(reply, _UNSENT)


def _pause(attempt: int, reply: Reply) -> float:
    asked = reply.headers.get("Retry-After", "") if isinstance(reply, httpx.Response) else ""
    seconds = float(asked) if asked.isdecimal() else FIRST_PAUSE * 2.0**attempt * random.uniform(0.5, 1)
    return min(seconds, LONGEST_PAUSE)
