from typing import Any

from memoryhub.recall import scores
from memoryhub.recall.following import update_following
from memoryhub.recall.retention import trim_log
from memoryhub.review.queries import open_flags
from memoryhub.spaces.models import Space
from memoryhub.training.examples import collect


def scan(space: Space) -> dict[str, Any]:
    """Bring scores and examples up to date now. Flags already are: their detectors run on each write."""
    scores.update(space)
    following = update_following(space)
    examples = collect(space)  # Before the log lets any outcome go.
    return {
        "examples": examples,
        "open_flags": open_flags(space).count(),
        "following": {"correlation": following.correlation, "tasks": len(following.points)},
        "retrievals_folded": trim_log(space),
    }
