"""Fitting a forest of oblivious trees by Newton boosting, for several classes."""

import numpy as np

from memoryhub.review.detectors.pairs.forest import Forest, softmax

BINS = 16


def fit_forest(rows, labels, importance, *, trees=300, depth=5, rate=0.08, penalty=3.0, share=0.25) -> Forest:
    """Each question is the best of a random `share` of the features. The same rows give the same forest."""
    random, classes = np.random.default_rng(0), int(labels.max()) + 1
    cuts = [_cuts(column, importance) for column in rows.T]
    binned = np.stack([np.searchsorted(cut, column) for cut, column in zip(cuts, rows.T, strict=True)])
    usable = [feature for feature, cut in enumerate(cuts) if len(cut)]
    truth, logits = np.eye(classes)[labels], np.zeros((len(rows), classes), dtype=np.float32)
    fitted = []
    for _ in range(trees):
        chances = softmax(logits)
        slopes = (truth - chances).T * importance
        curves = (chances * (1 - chances)).T * importance
        # Most rows are easy after a few trees. Those are sampled, and count for more when they are drawn.
        odds = np.minimum(0.7, 0.02 + 5 * np.abs(slopes).sum(axis=0))
        drawn = np.flatnonzero(random.random(len(rows)) < odds)
        sums = np.vstack([slopes[:, drawn], curves[:, drawn].mean(axis=0)]) / odds[drawn]
        sample, leaf, questions = binned[:, drawn], np.zeros(len(rows), dtype=np.int64), []
        for level in range(depth):
            among = random.choice(usable, max(1, int(share * len(usable))), replace=False)
            at = leaf[drawn] * BINS
            _, feature, cut = max(
                (*_best_cut(at + sample[feature], sums, 1 << level, len(cuts[feature]), penalty, feature),)
                for feature in among
            )
            leaf += (binned[feature] > cut).astype(np.int64) << level
            questions.append((feature, cuts[feature][cut]))
        pull, weight = (np.stack([np.bincount(leaf, row, 1 << depth) for row in part], 1) for part in (slopes, curves))
        leaves = rate * pull / (weight + penalty)
        logits += leaves[leaf]
        fitted.append((*zip(*questions, strict=True), leaves))
    columns, thresholds, leaves = zip(*fitted, strict=True)
    return Forest(np.array(columns, np.int16), np.array(thresholds, np.float32), np.array(leaves, np.float32))


def _cuts(column, importance):
    values = np.unique(column)
    if len(values) <= BINS:
        return (values[:-1] + values[1:]) / 2
    return np.unique(np.quantile(column, np.arange(1, BINS) / BINS, weights=importance, method="inverted_cdf"))


def _best_cut(cells, sums, leaves, cuts, penalty, feature):
    below = np.stack([np.bincount(cells, row, leaves * BINS) for row in sums]).reshape(-1, leaves, BINS).cumsum(2)
    above = below[:, :, -1:] - below
    gains = sum(((side[:-1] ** 2).sum(0) / (side[-1] + penalty)).sum(0) for side in (below, above))[:cuts]
    return gains.max(), feature, gains.argmax()
