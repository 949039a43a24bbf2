"""`memoryhub-mcp` and `memoryhub-recall`. The key comes only from MEMORYHUB_KEY, to keep it out of process lists."""

import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from typing import NoReturn

import anyio

from memoryhub_client.errors import HubError
from memoryhub_client.hubs import AsyncHub, Hub
from memoryhub_client.operations import RELATED

MAX_HOOK_OUTPUT = 10_000
"""Claude Code puts only a short preview of any longer output before the model."""


class _Parser(ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        epilog = "The hub is MEMORYHUB_URL, the key MEMORYHUB_KEY, and the space MEMORYHUB_SPACE or the key's own."
        super().__init__(prog, description=description, epilog=epilog)
        self.add_argument("--scope", default=os.environ.get("MEMORYHUB_SCOPE", ""), help="or MEMORYHUB_SCOPE")
        self.add_argument("--task", default=os.environ.get("MEMORYHUB_TASK") or None, help="or MEMORYHUB_TASK")

    def error(self, message: str) -> NoReturn:
        # Not with argparse's status of 2, which a host may take as a hook's order to drop the prompt.
        self.exit(1, f"{self.prog}: {message}\n")


def serve_mcp(arguments: Sequence[str] | None = None) -> None:
    parser = _Parser("memoryhub-mcp", "Serves one scope of a hub to a model, by MCP over stdio.")
    parser.add_argument("--source", default="mcp", help="what the memories give as their source")
    options = parser.parse_args(arguments)
    try:
        hub = AsyncHub()
    except ValueError as error:
        parser.error(str(error))
    if not find_spec("mcp"):
        parser.error("This needs the `mcp` extra of memoryhub-client.")
    from memoryhub_client.mcp import create_server

    async def serve() -> None:
        async with hub:
            await create_server(hub, scope=options.scope, source=options.source, task_id=options.task).run_stdio_async()

    anyio.run(serve)


def recall(arguments: Sequence[str] | None = None) -> None:
    parser = _Parser("memoryhub-recall", "Prints the memories that bear on a prompt, as a block to put before it.")
    parser.add_argument("prompt", nargs="?", help="by default standard input: text, or JSON that has a `prompt`")
    parser.add_argument("-k", type=int, default=5, help="how many memories, at most")
    parser.add_argument("--min-relevance", type=float, default=RELATED, help="from 0 to 1; 0 keeps unrelated ones too")
    parser.add_argument("--hops", type=int, default=0, help="how far to follow memories to others, up to 3")
    parser.add_argument(
        "--metadata", type=json.loads, default={}, metavar="JSON", help="only memories with these values"
    )
    parser.add_argument("--since", type=_moment, help="only memories observed at this ISO date or time, or later")
    parser.add_argument("--until", type=_end, help="only memories observed at this ISO date or time, or earlier")
    parser.add_argument("--now", type=_moment, help="when the prompt is asked, for dates such as yesterday")
    parser.add_argument("--timezone", help="such as Europe/London; by default this machine's present offset")
    options = parser.parse_args(arguments)
    prompt = _prompt_in(sys.stdin.buffer.read()) if options.prompt is None else options.prompt
    options.now = options.now or datetime.now().astimezone()
    asked = {name: value for name, value in vars(options).items() if name not in {"prompt", "task"}}
    try:
        with Hub(timeout=5, retries=1) as hub:  # Somebody is waiting at the prompt.
            block = hub.recall(prompt, task_id=options.task, max_total=MAX_HOOK_OUTPUT, **asked)
    except (HubError, ValueError) as error:
        parser.error(str(error))
    sys.stdout.buffer.write(block.encode())


def _moment(typed: str) -> datetime:
    """A time without an offset is in this machine's zone."""
    moment = datetime.fromisoformat(typed)
    return moment if moment.tzinfo else moment.astimezone()


def _end(typed: str) -> datetime:
    return _moment(typed if ":" in typed else f"{typed}T23:59:59.999999")


def _prompt_in(given: bytes) -> str:
    text = given.decode("utf-8-sig", errors="replace")
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        return text
    match event:
        case {"prompt": str(prompt)}:
            return prompt
    return text
