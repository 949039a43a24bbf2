from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """What a check found. It names spaces and ids, and never quotes a user's text."""

    fault: str
    mend: str
    is_broken: bool = True


def warning(fault: str, mend: str) -> Finding:
    return Finding(fault, mend, is_broken=False)
