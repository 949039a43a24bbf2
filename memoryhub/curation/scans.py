from memoryhub.recall import scores
from memoryhub.review.queries import open_flags
from memoryhub.spaces.models import Space
from memoryhub.training.examples import collect


def scan(space: Space) -> dict[str, int]:
    """Bring scores and examples up to date now. Flags already are: their detectors run on each write."""
    scores.fold(space)
    return {"examples": collect(space), "open_flags": open_flags(space).count()}
