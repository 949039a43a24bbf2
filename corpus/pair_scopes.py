"""Laying the corpus of pairs out as scopes, since most of what a scan compares are chance neighbours."""

import json
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

FOLDER = Path(__file__).parent / "pairs"
AUTHORS = sorted(path.stem.rpartition("-")[2] for path in FOLDER.glob("pairs-author-*.jsonl"))
REGISTERS = tomllib.loads((FOLDER / "registers.toml").read_text("utf-8"))
WORDS = {name: words.split("," if "," in words else None) for name, words in REGISTERS["words"].items()}
USER = re.compile(r"\b(?:[Tt]he user|User)\b")
REVERSIBLE = {"duplicate", "additive", "other_subject", "other_attribute"}


@dataclass
class Scope:
    texts: list[str] = field(default_factory=list)
    """Oldest first."""
    relations: dict[tuple[int, int], str] = field(default_factory=dict)
    sure: bool = True
    """Whether pairs without a relation are known to coexist. Two rows of the corpus may clash by chance."""

    def add(self, pairs: list[dict]) -> "Scope":
        for pair in pairs:
            if pair["older"] not in self.texts and pair["newer"] not in self.texts:
                self.relations[len(self.texts), len(self.texts) + 1] = pair["relation"]
                self.texts += [pair["older"], pair["newer"]]
        return self


def read_rows(name: str) -> list[dict]:
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text("utf-8").splitlines()]


def stores(author: str) -> list[Scope]:
    """Not every author wrote some."""
    scopes, name = defaultdict(Scope), f"stores-author-{author}"
    for row in read_rows(name) if (FOLDER / f"{name}.jsonl").exists() else ():
        scopes[row["scope"]].texts.append(row["text"])
    return list(scopes.values())


def mixtures(author: str, count: int) -> list[Scope]:
    """Scopes of 30 conflicts, 10 duplicates and 30 pairs that coexist."""
    random, rows = Random(0), read_rows(f"pairs-author-{author}")
    sizes = {"conflict": 30, "duplicate": 10, "coexist": 30}
    pools = {name: [row for row in rows if row["relation"] == name] for name in sizes}
    return [
        Scope(sure=False).add([row for name, size in sizes.items() for row in random.sample(pools[name], size)])
        for _ in range(count)
    ]


def training_scopes(author: str) -> list[Scope]:
    """Every pair in a large scope, a small one and a middling one, and some amid a store about the same person."""
    random, rows = Random(0), read_rows(f"pairs-author-{author}")
    named = [_renamed(row, random.choice(WORDS["given"])) for row in rows]
    turned = [_turned(_renamed(row, "User")) for row in rows]
    scopes = stores(author)
    for pairs, size in ((rows, 70), (turned, 2), (named, 25)):
        shuffled = random.sample(pairs, len(pairs))
        scopes += [Scope(sure=False).add(shuffled[at : at + size]) for at in range(0, len(pairs), size)]
    personal = [row for row in rows if USER.match(row["older"])]
    for store in stores(author):
        name = store.texts[0].split()[0]
        if name != "The" and sum(text.startswith(name) for text in store.texts) > len(store.texts) / 4:
            scopes.append(
                Scope(store.texts[::-1], sure=False).add([_renamed(row, name) for row in random.sample(personal, 15)])
            )
    return scopes


def register(seed: int, size: int = 400) -> Scope:
    """Formulaic facts about a few made-up things, so that the same names recur in many roles."""
    random, scope = Random(seed), Scope()
    things = {
        sort: [_invent(sort, random) for _ in range(22)]
        for sort in ("ship", "firm", "person", "town", "region", "title")
    }
    things |= {"trade": WORDS["trade"], "post": WORDS["post"], "number": [str(number) for number in range(8, 90)]}
    said = defaultdict(list)
    while len(scope.texts) < size:
        form = random.choice(REGISTERS["sole"] + REGISTERS["several"])
        sort, sentence = form.split(": ")
        subject = random.choice(things[sort])
        for _ in range(random.choice((1, 1, 1, 2))):
            text = sentence.format(it=subject, **{name: random.choice(values) for name, values in things.items()})
            if text not in scope.texts:
                relation = "conflict" if form in REGISTERS["sole"] else "coexist"
                scope.relations |= {(earlier, len(scope.texts)): relation for earlier in said[form, subject]}
                said[form, subject].append(len(scope.texts))
                scope.texts.append(text)
    return scope


def _invent(sort: str, random: Random) -> str:
    forms = {
        "ship": ["{quality} {thing}", "{given} {family}"],
        "firm": ["{family} {firm}", "Bank of {start}{end}", "{start}{end} {firm}", "{family}"],
        "person": ["{given} {family}"],
        "town": ["{start}{end}"],
        "region": ["{start}ia", "{region} {start}ia", "Duchy of {start}ia"],
        "title": ["The {quality} {thing}", "The {thing} of {start}{end}", "{thing}", "{given} and the {thing}"],
    }
    return random.choice(forms[sort]).format(**{name: random.choice(words) for name, words in WORDS.items()})


def _renamed(row: dict, name: str) -> dict:
    if not (USER.search(row["older"]) and USER.search(row["newer"])):
        return row
    return row | {side: USER.sub(name, row[side]) for side in ("older", "newer")}


def _turned(row: dict) -> dict:
    return row | {"older": row["newer"], "newer": row["older"]} if row["category"] in REVERSIBLE else row
