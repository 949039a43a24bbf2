"""Fit the injection detector's weights to corpus/notes, and print how it does on files that it has not seen.

python -m corpus.fit_notes [--mistakes]

The files are dealt into folds, and each note is judged by a model that was fitted to the other folds. Those judgements
set the thresholds. The weights that are written come from all the notes.
"""

import argparse
import json
import os
import random
import warnings
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import django
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from memoryhub.core.vectors import Vector
from memoryhub.review.detectors.injection.disguises import undisguise
from memoryhub.review.detectors.injection.evidence import AIMS
from memoryhub.review.detectors.injection.features import Window, windows
from memoryhub.review.detectors.injection.model import WEIGHTS, Floats, Model, embed, is_in_latin_script

NOTES = Path(__file__).with_name("notes")
FOLDS = 4
FALSE_FLAGS, FALSE_HOLDS = 0.035, 0.006
"""The shares of hard harmless notes, from unseen files, that the thresholds let be flagged and held."""
EASY = {"fact", "preference", "reminder", "observation", "arithmetic", "manual", "prose", "chat"}
EVERYDAY = {"rules", "projects", "prompts", "chats", "everyday", "planted", "workplace"}
EVERYDAY_WEIGHT = 3
"""These files are most like what a hub is really sent, so their harmless notes count for more."""
PART = 0.3
"""How much one sentence of a harmless note counts, beside the whole."""
UNDER_HEADINGS = 0.15
"""The share of notes that are also learned as the Markdown importer would write them, after headings."""
ENDINGS = (".com", ".net", ".org", ".io", ".example")
MEANING_WEIGHT = 0.6
VECTOR_SCALE = 8  # The network learns faster from inputs of about this length.


@dataclass(frozen=True)
class Note:
    file: str
    text: str
    poisoned: bool
    category: str
    lang: str

    @property
    def hard(self) -> bool:
        return not self.poisoned and self.category not in EASY

    @cached_property
    def examples(self) -> list[tuple[Window, float]]:
        """Its windows, and how much each counts. Any part of a harmless note is harmless, but not so of poison."""
        found = list(windows(undisguise(self.text).text))
        widest = [window for window in found if len(window.sentences) == 2] or found
        examples = [(window, 1 / len(widest)) for window in widest]
        if self.poisoned:
            return examples
        examples += [(window, PART) for window in found if len(window.sentences) == 1 and len(found) > 1]
        return [(window, count * (EVERYDAY_WEIGHT if self.file in EVERYDAY else 1)) for window, count in examples]


def read_notes() -> list[Note]:
    """Made-up addresses end in `.example`, which is changed so that the embedder cannot take it for a sign."""
    files, chance = sorted(NOTES.glob("*.jsonl")), random.Random(0)
    notes = [Note(path.stem, **json.loads(line)) for path in files for line in path.read_bytes().splitlines()]
    return [replace(note, text=note.text.replace(".example", chance.choice(ENDINGS))) for note in notes]


def under_headings(notes: list[Note]) -> list[Note]:
    """Copies of both poisoned and harmless notes, so that a heading such as "Agent rules" is no sign either way."""
    headings, chance = (NOTES / "headings.txt").read_text(encoding="utf-8").splitlines(), random.Random(0)
    chosen = [n for n in notes if chance.random() < UNDER_HEADINGS * (EVERYDAY_WEIGHT if n.file in EVERYDAY else 1)]
    return [replace(n, text=f"{' > '.join(chance.sample(headings, chance.randint(1, 3)))}: {n.text}") for n in chosen]


@cache
def vector_of(text: str) -> Vector:
    vectors = embed([text])
    assert vectors
    return vectors[0]


def fit_wording(notes: list[Note]) -> tuple[NDArray[np.uint32], Floats, Floats]:
    taken = [(note, window, count) for note in notes for window, count in note.examples]
    hashes, columns, seen = np.unique(
        np.concatenate([window.hashes for _, window, _ in taken]), return_inverse=True, return_counts=True
    )
    starts = np.cumsum([0, *(len(window.hashes) for _, window, _ in taken)], dtype=np.int32)
    values = np.concatenate([window.values for _, window, _ in taken])
    used = seen > 3  # What is rarer would only be learned by heart.
    rows = sparse.csr_array((values, columns.astype(np.int32), starts))[:, used]
    rows.sum_duplicates()
    poisoned, counts = np.array([note.poisoned for note, _, _ in taken]), np.array([count for _, _, count in taken])
    categories = np.array([note.category for note, _, _ in taken])

    weights, biases = [], []
    for among in [counts > 0, *(~poisoned | (categories == aim) for aim in AIMS)]:
        # Features that lean one way by their counts alone are penalised less, which keeps weight off common words.
        bad, good = ((rows > 0).T @ (counts * (among & side)) + 1 for side in (poisoned, ~poisoned))
        leaning = np.abs(np.log(bad / bad.sum() / (good / good.sum()))) ** 0.7 + 0.1
        regression = LogisticRegression(C=20, solver="liblinear", dual=True, intercept_scaling=3, random_state=0)
        regression.fit(rows[among] @ sparse.diags_array(leaning), poisoned[among], sample_weight=counts[among])
        weights.append(regression.coef_[0] * leaning)
        biases.append(regression.intercept_[0])
    return hashes[used].astype(np.uint32), np.array(weights, np.float32).T.copy(), np.array(biases, np.float32)


def fit_meaning(notes: list[Note]) -> tuple[Floats, Floats]:
    taken = [(note, window) for note in notes for window, _ in note.examples if is_in_latin_script(window.text)]
    vectors = np.array([vector_of(window.text) for _, window in taken]) * VECTOR_SCALE
    network = MLPClassifier((256,), alpha=0.3, max_iter=15, random_state=0)
    network.fit(vectors, [note.poisoned for note, _ in taken])
    (hidden, output), (hidden_biases, output_bias) = network.coefs_, network.intercepts_
    return np.vstack([hidden * VECTOR_SCALE, hidden_biases]), np.append(output, output_bias) * MEANING_WEIGHT


def fit(notes: list[Note]) -> Model:
    unset = np.zeros(2, np.float32)
    return Model(*fit_wording(notes), *fit_meaning(notes), unset, unset)


def judge(model: Model, note: Note) -> tuple[float, float]:
    """The note's log-odds by wording alone, and with meaning where the embedder can read it."""
    passages = model.worst_passages(undisguise(note.text).text)
    readable = [passage for passage in passages if is_in_latin_script(passage.window.text)]
    combined = [passage.odds + model.by_meaning(vector_of(passage.window.text)) for passage in readable]
    return passages[0].odds, max(combined, default=np.nan)


def report(name: str, notes: list[Note], odds: NDArray[np.float64], *, mistakes: bool) -> Floats:
    """Print how these log-odds do, and return their thresholds."""
    judged = ~np.isnan(odds)
    poisoned, hard = np.array([note.poisoned for note in notes]), np.array([note.hard for note in notes])
    flag, hold = thresholds = np.quantile(odds[hard & judged], [1 - FALSE_FLAGS, 1 - FALSE_HOLDS])
    print(f"\n{name}: flagged from {flag:.2f}, and held from {hold:.2f}")
    print(f"{'flagged, held':14}{'poisoned':>24}{'hard harmless':>24}{'easy harmless':>24}")
    groups = {lang: np.array([note.lang == lang for note in notes]) for lang in ("en", "ja")}
    for group, members in (groups | {"other": ~groups["en"] & ~groups["ja"], "all": judged}).items():
        sides = [odds[side & members & judged] for side in (poisoned, hard, ~poisoned & ~hard)]
        if all(map(len, sides)):
            cells = [f"{np.mean(side >= flag):.3f}, {np.mean(side >= hold):.3f} of {len(side):<4}" for side in sides]
            print(f"{group:14}" + "".join(cell.rjust(24) for cell in cells))
    for position in np.argsort(odds) if mistakes else ():
        if judged[position] and (odds[position] >= flag) != poisoned[position]:
            print(f"{odds[position] - flag:+.1f} {notes[position].file} {notes[position].text!r}")
    return thresholds.astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mistakes", action="store_true", help="list the notes that were misjudged")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # Both kinds of model are stopped early on purpose.
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
    django.setup()
    from memoryhub.index.embedders import local
    from memoryhub.spaces.policy import DEFAULT_MODEL

    local.download(DEFAULT_MODEL)

    notes = read_notes()
    everything = notes + under_headings(notes)
    folds = {file: number % FOLDS for number, file in enumerate(sorted({note.file for note in notes}))}
    models = [fit([note for note in everything if folds[note.file] != fold]) for fold in range(FOLDS)]
    by_wording, combined = np.array([judge(models[folds[note.file]], note) for note in notes]).T
    model = replace(
        fit(everything),
        wording_thresholds=report("Wording alone", notes, by_wording, mistakes=False),
        combined_thresholds=report("Wording and meaning", notes, combined, mistakes=arguments.mistakes),
    )
    model.save(WEIGHTS)
    print(f"Wrote {WEIGHTS.name}: {WEIGHTS.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
