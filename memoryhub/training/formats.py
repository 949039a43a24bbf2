"""An example as a line of a dataset's file, and back. Hugging Face TRL is the reference reader."""

import json
from typing import Any, NamedTuple
from uuid import UUID

from memoryhub.core.quoting import escape_line_breaks
from memoryhub.judging import prompts
from memoryhub.training.recipes import Recipe


class Member(NamedTuple):
    id: UUID
    memory_id: UUID | None
    side: str
    task_print: str
    task: str
    execution: str
    right: bool
    rationale: str | None
    label_source: str | None
    scope_id: int | None
    parents: list[UUID]


class Case(NamedTuple):
    task: str
    execution: str
    right: bool


def line(recipe: Recipe, member: Member) -> str:
    # Lists of messages, since plain strings would skip the chat template.
    prompt, completion = _said("user", member.task), _said("assistant", member.execution)
    if recipe.format == "kto":
        return _dumped({"prompt": prompt, "completion": completion, "label": member.right})
    if recipe.purpose == "consolidation":
        return _dumped({"messages": prompt + completion})
    asked = prompts.question(recipe.rubric, member.task, member.execution)
    return _dumped({"messages": [*asked, prompts.answer(member.right, member.rationale)]})


def pair_line(chosen: Member, rejected: Member) -> str:
    executions = {"chosen": _said("assistant", chosen.execution), "rejected": _said("assistant", rejected.execution)}
    return _dumped({"prompt": _said("user", chosen.task), **executions})


def cases(line: str) -> list[Case]:
    """The examples in a line of a dataset: two if it is a pair, and otherwise one."""
    match json.loads(line):
        case {"messages": [_, _, answer] as messages}:
            return [Case(*prompts.asked_in(messages), answer["content"].startswith("yes"))]
        case {"messages": [task, execution]}:
            return [Case(task["content"], execution["content"], True)]
        case {"prompt": [task], "completion": [execution], "label": right}:
            return [Case(task["content"], execution["content"], right)]
        case pair:
            task = pair["prompt"][0]["content"]
            return [Case(task, pair[name][0]["content"], name == "chosen") for name in ("chosen", "rejected")]


def _said(role: str, content: str) -> list[prompts.Message]:
    return [{"role": role, "content": content}]


def _dumped(row: dict[str, Any]) -> str:
    return escape_line_breaks(json.dumps(row, ensure_ascii=False)) + "\n"
