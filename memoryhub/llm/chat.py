"""Asking for a reply through OpenAI's chat completions API."""

import re
from typing import Any

from memoryhub.core.inputs import strip_unstorable
from memoryhub.llm.endpoint import BLAMES_THE_REQUEST, Endpoint
from memoryhub.llm.errors import ModelUnavailable, RequestRefused

MAX_REPLY_BYTES = 1024 * 1024
MAX_SHOWN = 300
"""The most characters of a service's own words that an error's message holds."""
MIN_QUOTE = 16
"""An error that shares this many characters in a row with the prompt is taken to be quoting it."""

Message = dict[str, str]

_MASKED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*")


def complete(
    endpoint: Endpoint,
    messages: list[Message],
    *,
    options: dict[str, Any] | None = None,
    json_schema: dict[str, Any] | None = None,
) -> str:
    """Returns the reply's text, which is empty if the model said nothing.

    `options` are further fields of the request, such as `temperature`. `json_schema` asks for structured output.
    """
    body = (options or {}) | {"messages": messages}
    if json_schema:
        body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    reply = endpoint.post("chat/completions", body, called="It", max_bytes=MAX_REPLY_BYTES)
    parsed = reply.json()
    if reply.is_success and (text := _text_of(parsed)) is not None:
        return text
    words = _error_message(parsed) or reply.text
    message = f"It answered {reply.status}{', but with no chat completion' if reply.is_success else ''}"
    message += f": {_redacted(words, endpoint.api_key, messages[-1]['content'])}" if words.strip() else "."
    if reply.status in BLAMES_THE_REQUEST or (json_schema and re.search("response_format|json_schema", words)):
        raise RequestRefused(message)
    raise ModelUnavailable(message, retry_at=reply.retry_at, is_temporary=reply.status not in {401, 402, 403, 404})


def _text_of(completion: Any) -> str | None:
    match completion:
        case {"choices": [{"message": {"content": str(text)}}, *_]} if text:
            return text
        case {"choices": [{"message": {"content": list(parts)}}, *_]}:  # Mistral sends its thinking as another part.
            return "".join(part["text"] for part in parts if isinstance(part, dict) and type(part.get("text")) is str)
        case {"choices": [{"message": dict(message)}, *_]}:
            return str(message.get("refusal") or "")
    return None


def _error_message(error: Any) -> str | None:
    """Each service wraps the message of an error in its own way."""
    match error:
        case str():
            return error
        case [first, *_]:
            return _error_message(first)
        case {"error": inner} | {"message": inner} | {"detail": str(inner)}:
            return _error_message(inner)
    return None


def _redacted(words: str, api_key: str | None, prompt: str) -> str:
    """A service's error, without the key and cut where it starts to quote the prompt. No erasure would find it."""
    words = _MASKED_KEY.sub("[key]", (words.replace(api_key, "[key]") if api_key else words)[: 4 * MAX_SHOWN])
    words, flat = " ".join(strip_unstorable(words).split())[:MAX_SHOWN], " ".join(prompt.split())
    quotes = (at for at in range(len(words) - MIN_QUOTE + 1) if words[at : at + MIN_QUOTE] in flat)
    # An echo of the whole request has its line breaks escaped, so short texts are recognised by the first line.
    first_line = prompt.strip().partition("\n")[0]
    end = min(next(quotes, len(words)), words.find(first_line) if first_line in words else len(words))
    return f"{words[:end]}{'…' if end < len(words) else ''}"
