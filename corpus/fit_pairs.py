"""Fit the forests that judge pairs of memories, and write them into the package. See pairs/README.md."""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import django
import numpy as np
from catboost import CatBoostClassifier
from pair_scopes import AUTHORS, Scope, mixtures, register, stores, training_scopes

from memoryhub.index.terms import count_terms
from memoryhub.review.detectors.pairs import alignment, classifier
from memoryhub.review.detectors.pairs.features import Closeness
from memoryhub.review.detectors.pairs.forest import Forest
from memoryhub.review.detectors.pairs.readings import Entry, Pair, Reading, compare, read_sides

BY_VECTOR, BY_TERMS = 5, 2  # As in a scan.
RELATIONS = ("coexist", "conflict", "duplicate")
# Each labelled pair is seen three times. Unlabelled ones count for least where they may clash by chance.
LABELLED, KNOWN_TO_COEXIST, TAKEN_TO_COEXIST = 0.6, 1.0, 0.25

_vectors = {}


def embed(texts: list[str]) -> np.ndarray:
    from memoryhub.index.embedders import local
    from memoryhub.spaces.policy import DEFAULT_MODEL

    local.download(DEFAULT_MODEL)
    new = [text for text in texts if text not in _vectors]
    _vectors.update(zip(new, local.embed(DEFAULT_MODEL, new), strict=True))
    return np.array([_vectors[text] for text in texts])


def candidates(scope: Scope, forest: str) -> dict[tuple[int, int], Pair]:
    """The pairs that a scan of the scope would find by vector and by rare terms."""
    vectors, terms = embed(scope.texts), [set(count_terms(text)) for text in scope.texts]
    cosines, counts, found = vectors @ vectors.T, Counter(term for own in terms for term in own), {}
    for one, own in enumerate(terms):
        nearest = [other for other in np.argsort(-cosines[one]).tolist() if other != one][:BY_VECTOR]
        rare = sorted((term for term in own if counts[term] > 1), key=lambda term: (counts[term], term))[:5]
        shares = [(sum(counts[term] ** -0.5 for term in rare if term in held), at) for at, held in enumerate(terms)]
        by_terms = [at for share, at in sorted(shares, reverse=True) if share and at != one][:BY_TERMS]
        for other in nearest + by_terms:
            closeness = Closeness.among(cosines[one, other], [cosines[one, at] for at in nearest if at != other])
            older, newer = sorted((one, other))
            found[older, newer] = Pair(
                Entry(scope.texts[older]), Entry(scope.texts[newer]), closeness if forest == "vectors" else None
            )
    return found


def fit(authors: list[str]) -> classifier.Forests:
    scopes = [scope for author in authors for scope in training_scopes(author)] + [register(0), register(1)]
    forests = {}
    for name in ("vectors", "words"):
        examples = []
        for scope in scopes:
            found = candidates(scope, name)
            unlabelled = KNOWN_TO_COEXIST if scope.sure else TAKEN_TO_COEXIST
            for (place, pair), sides in zip(found.items(), read_sides(list(found.values())), strict=True):
                if pair.closeness and pair.closeness.cosine < classifier.MIN_COSINE:
                    continue
                reading, relation = compare(*sides, pair.closeness), scope.relations.get(place)
                if reading and reading.forest == name and (relation or scope.sure or not _may_clash(reading)):
                    examples.append(
                        (reading.row, RELATIONS.index(relation or "coexist"), LABELLED if relation else unlabelled)
                    )
        rows, labels, importance = map(np.array, zip(*examples, strict=True))
        forests[name] = fit_forest(rows.astype(np.float32), labels, importance)
    return forests


def fit_forest(rows: np.ndarray, labels: np.ndarray, importance: np.ndarray) -> Forest:
    """Fit CatBoost, and copy its trees into arrays, so that the hub needs only NumPy to run them."""
    model = CatBoostClassifier(
        loss_function="MultiClass",
        iterations=300,
        depth=5,
        learning_rate=0.16,
        random_strength=0,
        bootstrap_type="No",
        rsm=0.25,
        border_count=15,
        silent=True,
        allow_writing_files=False,
    ).fit(rows, labels, sample_weight=importance)
    with tempfile.NamedTemporaryFile("r") as file:
        model.save_model(file.name, format="json")
        trees = json.loads(Path(file.name).read_bytes())["oblivious_trees"]
    forest = Forest(
        np.array([[split["float_feature_index"] for split in tree["splits"]] for tree in trees], np.int16),
        np.array([[split["border"] for split in tree["splits"]] for tree in trees], np.float32),
        np.array([tree["leaf_values"] for tree in trees], np.float32).reshape(len(trees), -1, len(RELATIONS)),
    )
    np.testing.assert_allclose(forest.chances(rows[::50]), model.predict_proba(rows[::50]), atol=1e-4)
    return forest


def _may_clash(reading: Reading) -> bool:
    """Two rows that each say where the user lives do conflict, and must not be taught as coexisting."""
    older, newer = reading.older, reading.newer
    if alignment.repeats(older, newer) or alignment.replaces_value(older, newer, reading.aligned):
        return True
    said_of_both = (older.topics & newer.topics) | (older.content & newer.content) - older.subject
    return older.subject == newer.subject and bool(said_of_both)


def flags(scope: Scope, forests: classifier.Forests, forest: str) -> dict[tuple[int, str], int]:
    """For each older text and signal, the newer text that a scan would name."""
    found = candidates(scope, forest)
    findings = zip(found, classifier.judge(list(found.values()), forests), strict=True)
    ranked = sorted((finding.score, newer, older, finding.signal) for (older, newer), finding in findings if finding)
    return {(older, signal): newer for _, newer, older, signal in ranked}


def measure(scopes: list[Scope], forests: classifier.Forests, forest: str) -> str:
    raised, right, real = Counter(), Counter(), Counter()
    for scope in scopes:
        real.update(scope.relations.values())
        for (older, signal), newer in flags(scope, forests, forest).items():
            raised[signal] += 1
            right[signal] += scope.relations.get((older, newer)) == signal
    return "   ".join(
        f"{name} precision {right[name] / max(raised[name], 1):.2f} recall {right[name] / real[name]:.2f}"
        if real[name]
        else f"{raised[name]} false {name}s"
        for name in RELATIONS[1:]
    )


def validate() -> None:
    for author in AUTHORS:
        forests = fit([other for other in AUTHORS if other != author])
        size = sum(len(scope.texts) for scope in stores(author))
        for name in forests:
            print(f"author {author}, {name:<7}  pairs in one scope: {measure(mixtures(author, 20), forests, name)}")
            if size:
                print(f"author {author}, {name:<7}  stores of {size}:      {measure(stores(author), forests, name)}")


def write() -> None:
    arrays = {
        f"{name}_{part}": array for name, forest in fit(AUTHORS).items() for part, array in forest._asdict().items()
    }
    np.savez_compressed(Path(classifier.__file__).with_name(classifier.WEIGHTS), **arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true", help="Leave out each author in turn, and write nothing.")
    arguments = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
    django.setup()
    validate() if arguments.validate else write()
