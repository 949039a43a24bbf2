"""`memoryhub-mcp` and `memoryhub-recall`. The key comes only from MEMORYHUB_KEY, to keep it out of process lists."""

import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NoReturn

import anyio

from memoryhub_client.errors import HubError
from memoryhub_client.hubs import AsyncHub, Hub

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
    parser.add_argument("-k", type=int, default=5, help="how many memories")
    options = parser.parse_args(arguments)
    prompt = _prompt_in(sys.stdin.buffer.read()) if options.prompt is None else options.prompt
    try:
        with Hub(timeout=5, retries=1) as hub:  # Somebody is waiting at the prompt.
            block = hub.recall(
                prompt, scope=options.scope, k=options.k, task_id=options.task, max_total=MAX_HOOK_OUTPUT
            )
    except (HubError, ValueError) as error:
        parser.error(str(error))
    sys.stdout.buffer.write(block.encode())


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
