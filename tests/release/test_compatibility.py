"""A program that follows a release's user docs keeps working, unless the changelog has an upgrade step for the break.

`versions/` records each release's API, command-line arguments and client signatures. Never change those files. To make
a break on purpose, write its upgrade step in CHANGELOG.md, and quote there the words in which the test reports it.
"""

import json
import subprocess
import sys

import pytest

from memoryhub import __version__
from tests.release import breaks
from tests.release.surfaces import DOCUMENT, RELEASES, SURFACES
from tests.routes import STRANGER

IN_SPACE = "paths|/api/v1/spaces/{slug}"
SCHEMAS = "components|schemas"
GONE = object()
NEVER_DOCUMENTED = {"mcp.create_server"}  # It was recorded, but no page showed it.


def released(name, version="0.1.0"):
    record = json.loads((RELEASES / version / f"{name}.json").read_text(encoding="utf-8"))
    return {key: value for key, value in record.items() if key not in NEVER_DOCUMENTED}


def found(name, old, new):
    return list((breaks.in_api if name == "openapi" else breaks.in_calls)(old, new))


def after(name, place, value):
    """What is found once the first release has this value at this place."""
    holder, last = {name: (changed := released(name))}, name
    for step in place.split("|"):
        holder = holder[last]
        last = int(step) if isinstance(holder, list) else step
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value(holder[last]) if callable(value) else value
    return found(name, released(name), changed)


@pytest.mark.parametrize("name", SURFACES)
def test_each_break_has_an_upgrade_step(name):
    now = SURFACES[name]()
    versions = {"0.1.0", *(folder.name for folder in RELEASES.glob("*.*.*"))}
    broken = {what for version in versions for what in found(name, released(name, version), now)}
    changelog = (DOCUMENT.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert [what for what in sorted(broken) if what not in changelog] == []


def test_the_committed_document_is_the_one_that_is_served():
    is_current = STRANGER.get("/api/v1/openapi.json").json() == json.loads(DOCUMENT.read_text(encoding="utf-8"))
    assert is_current, "Run `python -m tests.release.surfaces`."


def test_the_command_gives_the_hubs_version():
    assert subprocess.check_output([sys.executable, "-m", "memoryhub", "--version"], text=True).strip() == __version__


@pytest.mark.parametrize(
    ("place", "value", "said"),
    [
        (f"{IN_SPACE}/search", GONE, "search: is removed"),
        (f"{IN_SPACE}/memories|get", GONE, "memories: is removed"),
        (f"{IN_SPACE}/memories|get|parameters|1", GONE, "query.cursor is removed"),
        (f"{IN_SPACE}/memories|get|parameters|1|required", True, "query.cursor is newly required"),
        (f"{IN_SPACE}/memories|get|parameters|2|schema|maximum", 999, "query.limit is narrowed"),
        (f"{IN_SPACE}/scans|post|requestBody|required", True, "body is newly required"),
        (f"{IN_SPACE}/scans|post|responses|202", GONE, "answer 202 as application/json is removed"),
        (f"{IN_SPACE}/scans|post|security", [], "security is changed"),
        (f"{SCHEMAS}|Write|properties|tags", GONE, "body.memories[].tags is removed"),
        (f"{SCHEMAS}|Write|required", ["text", "scope"], "body.scope is newly required"),
        (f"{SCHEMAS}|Write|properties|key|anyOf|1", GONE, "body.key is retyped"),
        (f"{SCHEMAS}|Write|properties|tags|items|maxLength", 64, "body.tags[] is narrowed"),
        (f"{SCHEMAS}|Write|properties|scope|pattern", "^a", "body.scope is narrowed"),
        (f"{SCHEMAS}|Write|properties|scope|enum", ["a"], "body.scope is narrowed"),
        (f"{SCHEMAS}|Search|properties|k|minimum", 2, "body.k is narrowed"),
        (f"{SCHEMAS}|Search|properties|k|default", 5, "body.k has another default"),
        (f"{SCHEMAS}|Search|properties|mode|enum|2", GONE, "body.mode has lost the value keyword"),
        (f"{SCHEMAS}|Outcome|properties|utility|type", "integer", "body.utility is retyped"),
        (f"{SCHEMAS}|JobStatus|enum|0", GONE, "status has lost the value queued"),
        (f"{SCHEMAS}|Memory|properties|pinned", GONE, "memory.pinned is removed"),
        (f"{SCHEMAS}|Job|required|0", GONE, "answer 202.id is made optional"),
        (f"{SCHEMAS}|Job|properties|kind", lambda was: {"anyOf": [was, {"type": "null"}]}, "kind is retyped"),
        (f"{SCHEMAS}|Job|properties|id|format", GONE, "id has another format"),
        (f"{SCHEMAS}|Impact|properties|retrievals|type", "number", "retrievals is retyped"),
        (f"{SCHEMAS}|Fault|properties|field", GONE, "answer default.errors[].field is removed"),
    ],
)
def test_each_kind_of_break_in_the_api_is_found(place, value, said):
    assert [what for what in after("openapi", place, value) if what.endswith(said)]


@pytest.mark.parametrize(
    ("name", "place", "value", "said"),
    [
        ("commands", "memoryhub key create", GONE, "is removed"),
        ("commands", "memoryhub import|--dry-run", GONE, "--dry-run is removed"),
        ("commands", "memoryhub import|--json|arity", "None", "--json has another arity"),
        ("commands", "memoryhub import|--format|enum|0", GONE, "has lost the value native"),
        ("commands", "memoryhub-recall|--scope|required", True, "--scope is newly required"),
        ("client", "Hub.search", GONE, "is removed"),
        ("client", "Hub|key|position", 0, "key has another position"),
        ("client", "Hub|region", {"required": True}, "region is newly required"),
        ("client", "Memory|text", GONE, "text is removed"),
    ],
)
def test_each_kind_of_break_in_a_command_or_the_client_is_found(name, place, value, said):
    [what] = after(name, place, value)
    assert what.endswith(said)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("openapi", "paths|/api/v1/new", {"get": {}}),
        ("openapi", f"{IN_SPACE}/scans|post|operationId", "sweep"),
        ("openapi", f"{SCHEMAS}|Write|properties|colour", {"type": "string"}),
        ("openapi", f"{SCHEMAS}|Search|properties|k|maximum", 500),
        ("openapi", f"{SCHEMAS}|PruningPolicy-Input|properties|rules|default|new_rule", None),
        ("openapi", f"{SCHEMAS}|Signal|enum", lambda was: [*was, "new"]),
        ("openapi", f"{SCHEMAS}|Job|properties|error|anyOf|1", GONE),
        ("commands", "memoryhub import|--quiet", {"required": False}),
    ],
)
def test_what_no_program_would_notice_is_no_break(name, place, value):
    assert after(name, place, value) == []
