"""Asking a service that speaks OpenAI's chat completions API."""

import json
import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import httpx

from memoryhub.core import clock, outbound
from memoryhub.judging import replies
from memoryhub.judging.models import Evaluator
from memoryhub.judging.prompts import Message

MAX_BYTES = 1024 * 1024
MAX_SHOWN = 300
QUOTE = 16
"""So many characters that a reply shares with a task or an execution are taken to be quoted from it."""

_STRUCTURED = {"type": "json_schema", "json_schema": {"name": "judgement", "strict": True, "schema": replies.SCHEMA}}
_MASKED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*")


class Unavailable(Exception):
    """The evaluator cannot be asked now. The message is safe to keep: it quotes no key, task or execution."""

    def __init__(self, message: str, until: datetime | None = None, *, may_pass: bool = True) -> None:
        super().__init__(message)
        self.until = until
        self.may_pass = may_pass
        """False if asking again in a few seconds is of no use."""


class BadRequest(Unavailable):
    """The service refused the request. The cause may be its text, the structured output, or the account."""


def complete(evaluator: Evaluator, messages: list[Message], *, structured: bool) -> str:
    """The reply's text, which is empty if the model said nothing."""
    body = evaluator.options | {"model": evaluator.model, "messages": messages}
    response, content = _post(evaluator, body | {"response_format": _STRUCTURED} if structured else body)
    parsed = None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(content)
    if response.is_success and (text := _text_of(parsed)) is not None:
        return text
    status, words = response.status_code, _complaint(parsed) or content.decode(errors="replace")
    message = f"It answered {status}{', but with no chat completion' if response.is_success else ''}"
    message += _shown(words, evaluator.api_key, messages[-1]["content"])
    if status in {400, 413, 422} or (structured and re.search("response_format|json_schema", words)):
        raise BadRequest(message, may_pass=False)
    wait = outbound.retry_after(response)
    raise Unavailable(message, clock.now() + wait if wait else None, may_pass=status not in {401, 402, 403, 404})


def _post(evaluator: Evaluator, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
    if not evaluator.url:
        raise Unavailable("It was imported without its address or its weights.", may_pass=False)
    url, timeout = outbound.route_url(evaluator.url, "chat/completions"), evaluator.timeout_seconds
    headers = outbound.key_headers(evaluator.url, evaluator.api_key)
    deadline, content = time.monotonic() + timeout, bytearray()
    try:
        with outbound.client().stream("POST", url, json=body, headers=headers, timeout=timeout) as response:
            for part in response.iter_bytes():
                content += part
                if time.monotonic() > deadline:  # httpx times each read, so a trickle would never end.
                    raise httpx.ReadTimeout("")
                if len(content) > MAX_BYTES:
                    raise BadRequest("Its reply was over a megabyte.", may_pass=False)
    except httpx.TimeoutException:
        raise Unavailable(f"It did not answer within {timeout:g} seconds.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise Unavailable(f"It cannot be reached ({type(error).__name__}).") from None
    return response, bytes(content)


def _text_of(completion: Any) -> str | None:
    match completion:
        case {"choices": [{"message": {"content": str(text)}}, *_]} if text:
            return text
        case {"choices": [{"message": {"content": list(parts)}}, *_]}:  # Mistral sends its thinking as another part.
            return "".join(part["text"] for part in parts if isinstance(part, dict) and type(part.get("text")) is str)
        case {"choices": [{"message": dict(message)}, *_]}:
            return str(message.get("refusal") or "")
    return None


def _complaint(error: Any) -> str | None:
    """Each service wraps its sentence in its own way."""
    match error:
        case str():
            return error
        case [first, *_]:
            return _complaint(first)
        case {"error": inner} | {"message": inner} | {"detail": str(inner)}:
            return _complaint(inner)
    return None


def _shown(words: str, api_key: str | None, asked: str) -> str:
    """The end of a sentence that gives the service's words. Scores and jobs keep it, where no erasure looks."""
    words = _MASKED_KEY.sub("[key]", (words.replace(api_key, "[key]") if api_key else words)[: 4 * MAX_SHOWN])
    words, asked = " ".join(replies.storable(words).split())[:MAX_SHOWN], " ".join(asked.split())
    quotes_from = (at for at in range(len(words) - QUOTE + 1) if words[at : at + QUOTE] in asked)
    # A request that is echoed whole gives itself away by its opening, however short its texts.
    end = min(next(quotes_from, len(words)), len(words.partition("Task:")[0]))
    return f": {words[:end]}{'…' if end < len(words) else ''}" if words else "."
