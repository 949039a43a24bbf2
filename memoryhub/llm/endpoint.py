"""Sending one request to a model's service, within a time limit."""

import json
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import httpx

from memoryhub.core import clock, outbound
from memoryhub.llm.errors import MaybeTooLarge, ModelUnavailable, RequestRefused

BLAMES_THE_REQUEST = {400, 413, 422}


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    retry_at: datetime | None

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status)

    def json(self) -> Any:
        """None if the body is not JSON."""
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return None


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str | None = field(repr=False)
    timeout: float

    def url(self, route: str) -> str:
        """Azure's base URL has a query, which is kept. As its portal shows it, it also ends with the route already."""
        parts = urlsplit(self.base_url)
        return parts._replace(path=f"{parts.path.removesuffix(f'/{route}')}/{route}").geturl()

    def post(self, route: str, body: dict[str, Any], *, called: str, max_bytes: int | None = None) -> Reply:
        """Returns the reply whatever its status. If there is none, the error's message names the service `called`."""
        url, body, headers = self.url(route), body | {"model": self.model}, self._headers()
        deadline, content = time.monotonic() + self.timeout, bytearray()
        try:
            with outbound.client().stream("POST", url, json=body, headers=headers, timeout=self.timeout) as response:
                for part in response.iter_bytes():
                    content += part
                    if time.monotonic() > deadline:  # httpx times each read, so a slow trickle would never end.
                        raise httpx.ReadTimeout("")
                    if max_bytes and len(content) > max_bytes:
                        raise RequestRefused(f"{called} sent a reply of over {max_bytes:,} bytes.")
        except httpx.ReadTimeout as error:
            raise MaybeTooLarge(f"{called} did not answer within {self.timeout:g} seconds.") from error
        except (httpx.RemoteProtocolError, httpx.ReadError) as error:
            raise MaybeTooLarge(f"{called} closed the connection without answering.") from error
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise ModelUnavailable(f"{called} cannot be reached ({type(error).__name__}).") from error
        wait = outbound.retry_after(response)
        text = content.decode("utf-8-sig", errors="replace")
        return Reply(response.status_code, text, clock.now() + wait if wait else None)

    def _headers(self) -> dict[str, str]:
        if not self.api_key:
            return {}
        headers = {"Authorization": f"Bearer {self.api_key}"}
        if urlsplit(self.base_url).query:  # Azure's routes that take an `api-version` look for the key here.
            headers["api-key"] = self.api_key
        return headers
