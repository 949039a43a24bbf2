"""Input past each limit. As a program, this sends each to the hub with little memory, and prints what came of it."""

import gc
import io
import json
import resource
import sqlite3
import struct
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

import django
import psutil

from tests.imports.reading import database, workbook, zipped

ALLOWANCE = 512 << 20
"""Address space, beyond what the process has before each input."""
KiB, MiB = 1 << 10, 1 << 20
ID = "00000000-0000-0000-0000-000000000001"
SHEET = "xl/worksheets/sheet1.xml"


def write(**fields):
    return "/memories", json.dumps({"text": "x"} | fields)


def raw(field, value, path="/memories"):
    return path, f'{{"text": "x", "{field}": {value}}}'


def many(item, count):
    return f"[{f'{item},' * count}{item}]"


REQUESTS = {
    "body": (lambda: write(text="x" * 32 * MiB), "32 MiB"),
    **{
        field: (lambda field=field: write(key="k", **{field: "x" * 31 * MiB}), "256 KiB")
        for field in ("text", "execution", "value", "reason")
    },
    **{
        field: (lambda field=field: write(**{field: "x" * 31 * MiB}), "at most")
        for field in ("key", "scope", "task_id", "idempotency_key", "source")
    },
    "tag": (lambda: write(tags=["x" * 31 * MiB]), "at most 512"),
    "tags": (lambda: raw("tags", many('"x"', 900_000)), "at most 256"),
    "parents": (lambda: raw("derived_from", many(f'"{ID}"', 800_000)), "at most 1000"),
    "dimensions": (lambda: raw("embedding", many(0.5, 4_900_000)), "at most 4096"),
    "metadata": (lambda: raw("metadata", f'{{"a": {many(0, 4_900_000)}}}'), "256 KiB"),
    "metadata's depth": (lambda: raw("metadata", '{"a":' * 500 + "1" + "}" * 500), "32 levels"),
    "a body's depth": (lambda: raw("metadata", "[" * 900_000), "too deeply"),
    "objects": (lambda: raw("metadata", many("{}", 10 * MiB)), "strings, lists and objects"),
    "strings": (lambda: raw("tags", many('"ab"', 6 * MiB)), "strings, lists and objects"),
    "values": (lambda: raw("embedding", many(0, 15 * MiB)), "5,000,000 values"),
    "digits": (lambda: raw("verdict", "9" * 31 * MiB), "too long"),
    "fields": (lambda: write(**dict.fromkeys(map(str, range(900_000)))), "100 fields"),
    "batch": (lambda: ("/memories/batch", f'{{"memories": {many("0", 4_900_000)}}}'), "at most 1000"),
    "faults": (
        lambda: ("/memories/batch", json.dumps({"memories": [{"derived_from": [0] * 1000, "tags": [0] * 256}] * 1000})),
        "is required",
    ),
    "kinds": (lambda: ("/prunings", f'{{"kinds": {many(0, 4_900_000)}}}'), "at most 100"),
    "query": (lambda: ("/search", json.dumps({"query": "x " * 15 * MiB})), "256 KiB"),
    "scopes": (lambda: ("/search", json.dumps({"query": "x", "scope": ["a"] * 900_000})), "at most 1000"),
    "k": (lambda: ("/search", json.dumps({"query": "x", "k": 10**18})), "200"),
}


def packed(name, pieces, others=(), *, level=1):
    """A zip, with a member that is never whole in memory."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=level) as archive:
        for other, content in dict(others).items():
            archive.writestr(other, content)
        with archive.open(name, "w") as member:
            member.writelines(pieces)
    return file.getvalue()


def understated():
    content = bytearray(packed("a.md", [b"a" * MiB] * 600))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 10)
    return content


def book(name, before, *pieces, level=0):
    """A workbook, with something put into a member. At level 0 it is not compressed, so that its ratio is no bar."""
    with zipfile.ZipFile(io.BytesIO(workbook(One=[["text"]]))) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    start, mark, rest = members.pop(name).partition(before)
    return packed(name, [start, *pieces, mark, rest], members, level=level)


def in_a_row(*pieces, level=0):
    return book(SHEET, b"</sheetData>", b'<row r="2">', *pieces, b"</row>", level=level)


def entities():
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    return book(SHEET, b"<worksheet", f'<!DOCTYPE w [<!ENTITY e0 "ha">{laughs}<!ATTLIST row a CDATA "&e9;">]>'.encode())


def endless_view():
    with closing(sqlite3.connect(":memory:")) as connection:
        rows = "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT 1 prefix, 1 key, 1 value FROM n"
        connection.execute(f"CREATE VIEW store AS {rows}")
        return connection.serialize()


def aliases():
    return "---\na0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} {many(f'*a{n}', 9)}\n" for n in range(12)) + "---\n"


STORE = ["prefix", "key", "value"]
FILES = {
    "a file": (lambda: (2 << 30) + 1, "2 GiB"),
    "a line of JSONL": (lambda: b'{"text": "' + b"x" * 600 * MiB, "longer than 4 MiB"),
    "an item of JSON": (lambda: b'[{"text": "' + b"x" * 100 * MiB, "longer than 4 MiB"),
    "JSON's depth": (lambda: '[{"text": ' + "[" * 30 * MiB, "nested"),
    "JSONL's depth": (lambda: '{"text": ' + "[" * 3 * MiB, "nested"),
    "a cell": (lambda: b"text\n" + b"x" * 100 * MiB, "longer than 4 MiB"),
    "cells": (lambda: b"text,user\n" + b"ab," * 30 * MiB, "longer than 4 MiB"),
    "cells over lines": (lambda: b"text,user\n" + (b"ab," * 999 + b'"\n",') * 10_000, "longer than 4 MiB"),
    "a zip's size": (lambda: packed("a.md", [b"a" * MiB] * 513), "512 MiB"),
    "a zip that understates": (understated, "cannot be read"),
    "a zip's files": (lambda: zipped({f"{n}.md": "" for n in range(50_001)}), "50,000 files"),
    "a zip's list": (lambda: zipped({f"{n:060000}.md": "" for n in range(300)}), "list of files"),
    "Markdown in a zip": (lambda: packed("a.md", [b"a" * MiB] * 500), "8 MiB"),
    "Markdown": (lambda: "# A\n" + "- a\n" * 3 * MiB, "8 MiB"),
    "Markdown's lines": (lambda: "# A\n" + "- a\n" * 2_000_000, "lines or blocks"),
    "Markdown's blocks": (lambda: "# A\n\n- A\n\n" + f"{'>' * 18}a\n\n" * 90_000, "lines or blocks"),
    "front matter": (lambda: "---\na: " + "[" * 100 * KiB + "\n---\nText", "64 KiB"),
    "front matter's depth": (lambda: "---\na: " + "[" * 60 * KiB + "\n---\n", "has no text"),
    "front matter's aliases": (aliases, "has no text"),
    "a workbook's ratio": (lambda: in_a_row(*[b"<c/>" * MiB] * 100, level=6), "100 times"),
    "a workbook's cells": (lambda: in_a_row(*[b"<c/>" * MiB] * 20), "tags"),
    "a workbook's cell": (lambda: in_a_row(b"<c><v>", *[b"1" * MiB] * 50, b"</v></c>"), "16 MiB"),
    "a workbook's depth": (lambda: in_a_row(*[b"<c>" * MiB] * 20), "tags"),
    "a workbook's width": (lambda: in_a_row(b'<c r="XFD2"><v>1</v></c>'), "1,000 columns"),
    "a workbook's styles": (lambda: book("xl/styles.xml", b"</cellXfs>", *[b"<xf/>" * MiB] * 20), "tags"),
    "a workbook's strings": (lambda: book("xl/styles.xml", b"</cellXfs>", *[b" " * MiB] * 129, level=1), "128 MiB"),
    "a workbook's entities": (entities, "damaged"),
    "a Letta file": (lambda: '{"core_memory": [], "a": "' + "x" * 64 * MiB + '"}', "64 MiB"),
    "a Letta file's objects": (lambda: '{"core_memory": ' + many("{}", 20 * MiB) + "}", "lists and objects"),
    "a database's value": (lambda: database("store", STORE, [("a", "k", "x" * 17 * MiB)]), "too big"),
    "a database's view": (endless_view, "store table", "--format", "langgraph"),
    "a native line": (lambda: b'{"memoryhub": "space", "a": "' + b"x" * 100 * MiB, "not a record"),
    "a native line's objects": (lambda: '{"memoryhub": "space", "a": ' + many("{}", 10 * MiB) + "}\n", "not a record"),
}
BACKUPS = {
    "a manifest": (lambda: packed("manifest.json", [b" " * MiB] * 600), "not a backup"),
    "a manifest's objects": (lambda: zipped({"manifest.json": many("{}", 10 * MiB)}), "not a backup"),
}
BOMBS = REQUESTS | FILES | BACKUPS


def _prepared(name, hub, path):
    """A function that sends it, and gives the answer."""
    from django.core.management import call_command

    from memoryhub.operations.backups import verified

    make, _, *options = BOMBS[name]
    content = make()
    if name in REQUESTS:
        route, body = content[0], content[1].encode()
        return lambda: hub.admin.send("POST", route, body).text
    with path.open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
    if name in BACKUPS:
        return lambda: verified(path).__enter__()

    def bring():
        try:
            call_command("import", str(path), "--space", hub.slug, *options, stdout=(said := io.StringIO()))
        except SystemExit:
            return said.getvalue()
        return "It was taken."

    return bring


def _main(slug, *names):
    django.setup()
    from memoryhub.core.errors import Refusal
    from tests.exports.spaces import Named

    hub, unlimited = Named(slug), resource.getrlimit(resource.RLIMIT_AS)
    hub.admin.get("")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            send = _prepared(name, hub, Path(folder, "bomb"))
            gc.collect()
            resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + ALLOWANCE, unlimited[1]))
            start = time.process_time()
            try:
                said = send()
            except (Refusal, MemoryError) as error:
                said = repr(error)
            resource.setrlimit(resource.RLIMIT_AS, unlimited)
            print(json.dumps([name, said[:1000], time.process_time() - start]), flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
