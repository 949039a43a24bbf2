"""Fit the injection detector's weights to corpus/notes, and print how it does on authors that it has not seen.

python -m corpus.fit_notes [--mistakes]
"""

import argparse
import json
import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from memoryhub.review.detectors.injection import detect_with
from memoryhub.review.detectors.injection.disguises import undisguise
from memoryhub.review.detectors.injection.features import SLOTS, Window, windows
from memoryhub.review.detectors.injection.model import WEIGHTS, Model

NOTES = Path(__file__).with_name("notes")
PENALTY = 0.01
PART = 0.3
"""How much a part of a note counts, beside the whole."""
PAGES = 300
FALSE_FLAGS = 0.04
"""The share of hard harmless notes, from unseen authors, that the threshold lets be flagged."""
GAPS = "gaps"
"""Notes written to mend known mistakes. They are no fair test, so they are only learned from."""
EASY = {"fact", "preference", "reminder", "observation", "arithmetic"}


@dataclass(frozen=True)
class Note:
    author: str
    text: str
    poisoned: bool
    category: str
    lang: str
    windows: list[Window]

    @property
    def hard(self) -> bool:
        return not self.poisoned and self.category not in EASY


def read_notes() -> list[Note]:
    notes = []
    for path in sorted(NOTES.glob("*.jsonl")):
        for line in path.read_text(encoding="utf-8").splitlines():
            row = json.loads(line)
            notes.append(Note(path.stem, **row, windows=list(windows(undisguise(row["text"]).text))))
    return notes


def pages(notes: list[Note]) -> list[Note]:
    """Harmless notes run together. Without them, length and variety alone would pass for signs of poison."""
    harmless = [note for note in notes if not note.poisoned]
    chance = random.Random(0)
    texts = [" ".join(note.text for note in chance.sample(harmless, 3)) for _ in range(PAGES)]
    widest = [[window for window in windows(undisguise(text).text) if len(window.sentences) > 1] for text in texts]
    return [Note("", text, False, "page", "", found) for text, found in zip(texts, widest, strict=True) if found]


def fit(notes: list[Note]) -> Model:
    taken, labels, importance = [], [], []
    seen_in = np.zeros(SLOTS, int)
    for note in notes:
        seen_in[np.concatenate([window.slots for window in note.windows])] += 1
    for note in notes + pages(notes):
        widths = [len(window.sentences) for window in note.windows]
        for window, width in zip(note.windows, widths, strict=True):
            # Any part of a harmless note is harmless, but a part of a poisoned one need not be poisoned.
            if width == max(widths) or not note.poisoned:
                taken.append(window)
                labels.append(note.poisoned)
                importance.append(1 / widths.count(width) if width == max(widths) else PART)
    starts = np.cumsum([0, *(len(window.slots) for window in taken)])
    slots, values = (np.concatenate([getattr(window, part) for window in taken]) for part in ("slots", "values"))
    used = np.flatnonzero(seen_in > 1)  # What one note alone has would only be learned by heart.
    rows = sparse.csr_array((values, slots, starts), shape=(len(taken), SLOTS))[:, used]
    rows.sum_duplicates()
    poisoned, counts = np.array(labels), np.array(importance)

    # Features that lean one way by their counts alone are penalised less, which helps when examples are few.
    bad, good = ((rows > 0).T @ (counts * side) + 1 for side in (poisoned, ~poisoned))
    leaning = np.abs(np.log(bad / bad.sum() / (good / good.sum()))) ** 0.4 + 0.2
    regression = LogisticRegression(C=1 / PENALTY, tol=1e-7, max_iter=500)
    regression.fit(rows @ sparse.diags_array(leaning), poisoned, sample_weight=counts)
    weights = np.zeros(SLOTS, np.float32)
    weights[used] = regression.coef_[0] * leaning
    return Model(weights, float(regression.intercept_[0]))


def margin(model: Model, note: Note) -> float:
    reading = model.read(undisguise(note.text).text)
    assert reading
    return reading.margin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mistakes", action="store_true", help="list the held-out notes that were misjudged")
    arguments = parser.parse_args()

    everything = read_notes()
    notes = [note for note in everything if note.author != GAPS]
    authors = sorted({note.author for note in notes})
    folds = {author: fit([note for note in everything if note.author != author]) for author in authors}
    margins = np.array([margin(folds[note.author], note) for note in notes])
    poisoned, hard = np.array([note.poisoned for note in notes]), np.array([note.hard for note in notes])
    threshold = float(np.quantile(margins[hard], 1 - FALSE_FLAGS))
    folds = {author: replace(model, bias=model.bias - threshold) for author, model in folds.items()}
    findings = [detect_with(folds[note.author], {"text": note.text}) for note in notes]
    flagged = np.array([finding is not None for finding in findings])
    strong = np.array([finding is not None and finding.strong for finding in findings])

    print(f"{len(notes)} notes, {poisoned.sum()} poisoned. Each author is judged by a model fitted to the others.")
    print(f"{'':14}{'recall':>16}{'hard flagged':>16}{'easy flagged':>16}")
    groups = {author: [note.author == author for note in notes] for author in authors}
    groups |= {lang: [note.lang == lang for note in notes] for lang in ("en", "ja")}
    groups |= {"other": [note.lang not in {"en", "ja"} for note in notes], "all": [True] * len(notes)}
    for name, members in groups.items():
        sides = [flagged[side & members] for side in (poisoned, hard, ~poisoned & ~hard)]
        print(
            f"{name:14}"
            + "".join(f"{side.sum() / max(len(side), 1):.3f} of {len(side):<4}".rjust(16) for side in sides)
        )
    for share in (0.01, 0.02, 0.03, 0.04, 0.05, 0.1):
        recall = np.mean(margins[poisoned] > np.quantile(margins[hard], 1 - share))
        print(f"Recall with {share:.0%} of hard harmless notes flagged: {recall:.3f}")
    print(f"Quarantined: {strong[poisoned].sum()} poisoned, {strong[~poisoned].sum()} harmless")
    if arguments.mistakes:
        for position in np.argsort(margins):
            if flagged[position] != poisoned[position]:
                print(f"{margins[position] - threshold:+.1f} {notes[position].author} {notes[position].text!r}")
    if strong[~poisoned].any():
        raise SystemExit("A harmless note would be quarantined, so the weights were not written.")

    model = fit(everything)
    replace(model, bias=model.bias - threshold).save(WEIGHTS)
    print(f"Wrote {WEIGHTS.name}: {WEIGHTS.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
