"""What an edit changes on the memory itself, and what needs a new version.

New words are a new memory. New tags, metadata, source or expiry are not: a new memory would start without the
outcomes, evidence and flags of the old one, and so a bad memory could shed its record by being tagged.
"""

import json
from datetime import datetime
from functools import partial
from typing import Any

from memoryhub.accounts.actors import Trust, rank
from memoryhub.ledger import content
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Memory
from memoryhub.review.detectors.injection import INJECTION
from memoryhub.review.detectors.secrets import SECRET, secrets_in
from memoryhub.review.screening import Screening, screen, served_text
from memoryhub.writes.drafts import Draft


def version_for(change: Change, same_words: Memory | None, draft: Draft) -> Memory | None:
    """The stored memory that an edit lands on. New labels that have to wait for a person need a new version."""
    if same_words is None or not _new_labels(same_words, draft):
        return same_words
    screening = screen({name: text for name, text in served_text(draft.write).items() if name in content.IN_PLACE})
    needs_approval = not change.ruling and (
        draft.proposed or change.space.policy.admission == "review" or rank(draft.trust) < rank(same_words.trust)
    )
    return None if screening.findings or screening.failures or needs_approval else same_words


def apply_in_place(change: Change, memory: Memory, draft: Draft) -> None:
    """Change the memory's tags, metadata and source.

    A person's new expiry is recorded too, while an agent's is set as a repeat's is.
    """
    fields = _new_labels(memory, draft)
    if change.ruling and (expires_at := expiry_after(change, memory, draft)) != memory.expires_at:
        fields["expires_at"] = expires_at
    if fields:
        change.edit_in_place(memory, fields)


def expiry_after(change: Change, memory: Memory, draft: Draft) -> datetime | None:
    """The memory's expiry after this write. If the write gives none, the old one stays unless it has passed."""
    if "expires_at" in draft.write.model_fields_set:  # Not into the past, or `as_of` would deny what was served.
        return draft.write.expires_at and max(draft.write.expires_at, change.now)
    return None if memory.expires_at and memory.expires_at <= change.now else memory.expires_at


def needs_screening(draft: Draft, revised: Memory) -> bool:
    """Whether a person's edit brings in a secret, or is untrusted and brings in what seems an injection.

    It is then held like any write, since the editor may be a program with an operator's key.
    """
    is_doubted = draft.trust == Trust.UNTRUSTED and _has_injection(draft.screening)
    return _adds_a_secret(draft, revised) or (is_doubted and not _has_injection(screen(served_text(revised))))


def _has_injection(screening: Screening) -> bool:
    return any(finding.signal == INJECTION for finding in screening.findings)


def _adds_a_secret(draft: Draft, revised: Memory) -> bool:
    has_one = any(finding.signal == SECRET and finding.strong for finding in draft.screening.findings)
    return has_one and not secrets_in(served_text(draft.write)) <= secrets_in(served_text(revised))


def _new_labels(memory: Memory, draft: Draft) -> dict[str, Any]:
    """The fields that the edit would change in place. They are compared as JSON, since in Python 1 equals True."""
    given = {name: getattr(draft.write, name) for name in content.IN_PLACE}
    as_json = partial(json.dumps, sort_keys=True)
    return {name: value for name, value in given.items() if as_json(value) != as_json(getattr(memory, name))}
