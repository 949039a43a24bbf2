"""What the manual points to is there."""

import re

import pytest

from tests.guides import DOCS

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", ROOT / "client" / "README.md", *sorted(DOCS.rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_promise_names_tests_that_ci_runs():
    promises = prose(DOCS / "promises.md").split("\n## ")[1:]
    assert len(promises) == 8
    for promise in promises:
        named = re.findall(r"`(tests/[\w/]+\.py)::(\w+)`", promise)
        assert named, promise
        for path, name in named:
            source = (ROOT / path).read_text(encoding="utf-8")
            found = re.search(rf"\n\n((?:[@ )\]].*\n)*)(?:def {name}\(|{name} = )", source)
            assert found, f"{path} has no {name}"
            assert not re.search(r"mark\.(slow|train|skip)", found[1]), f"CI leaves out {name}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    if page.parent.name != "recipes":  # A recipe also names the files that its reader will make.
        paths = re.findall(r"\b(?:benchmarks|memoryhub|tests)/[\w/]+\.py\b", page.read_text(encoding="utf-8"))
        assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_architecture_names_every_package_and_only_files_that_exist():
    source = ROOT / "memoryhub"
    paths = set(re.findall(r"`(\w+/[\w/]*/|\w+/|\w+/[\w/]+\.py)`", prose(DOCS / "architecture.md")))
    assert [path for path in paths if not (source / path).exists() and not (ROOT / path).exists()] == []
    assert {f"{init.parent.name}/" for init in source.glob("*/__init__.py")} <= paths
