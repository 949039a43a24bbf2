"""The message that says what a decision did. It is built from the decision's events, and not from what was asked for.

A message stays in the session for a while, where erasure cannot reach it, so no message quotes a memory or a key.
"""

from collections import Counter
from collections.abc import Collection
from uuid import UUID

from django.db.models import OuterRef, Q

from memoryhub.core import sql
from memoryhub.dashboard.sentences import DONE
from memoryhub.dashboard.template_filters import counted
from memoryhub.ledger import embargoes
from memoryhub.ledger.batches import is_reversal
from memoryhub.ledger.change import EDITED_IN_PLACE
from memoryhub.ledger.generated_keys import is_generated
from memoryhub.ledger.models import Batch, Embargo, Event, Memory
from memoryhub.ledger.states import State
from memoryhub.ledger.verbs import ACTIVATING, Verb
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.rulings.actions import Decision


def of_ruling(verb: Verb, batch_id: UUID, asked: Collection[UUID]) -> str:
    """The message for one verb that was applied to many memories."""
    states = _last_states(batch_id)
    moved = states.keys() & set(asked)
    replaced = count_replaced_by_each_other(batch_id, asked) if verb in ACTIVATING else 0
    message = f"{DONE[verb]} {counted(len(moved) - replaced, 'memory')}.{replaced_versions(batch_id, asked, replaced)}"
    if len(moved) < len(asked):
        message += f" Left {len(asked) - len(moved):,} that it does not apply to."
    return message + keys_without_answer(batch_id)


def count_replaced_by_each_other(batch_id: UUID, asked: Collection[UUID]) -> int:
    """How many of the `asked` memories ended up revoked, because another of them took the same key."""
    states = _last_states(batch_id)
    return sum(states.get(id) == State.REVOKED for id in asked)


def replaced_versions(batch_id: UUID, asked: Collection[UUID], replaced: int) -> str:
    displaced = len(_last_states(batch_id).keys() - set(asked))
    message = f" That revoked {counted(displaced, 'current version')} of their keys." if displaced else ""
    if replaced:
        message += (
            f" Only one version of a key is served, so {counted(replaced, 'earlier version')} {_is(replaced)} revoked."
        )
    return message


def keys_without_answer(batch_id: UUID) -> str:
    """A sentence that counts the keys which the batch left with no active memory. It is empty if there are none."""
    holders = Memory.objects.filter(scope=OuterRef("memory__scope"), key=OuterRef("memory__key"), state=State.ACTIVE)
    left = Event.objects.filter(~sql.exists(holders), batch=batch_id, before=State.ACTIVE, memory__key__isnull=False)
    keys = sum(not is_generated(str(key)) for _, key in left.values_list("memory__scope", "memory__key").distinct())
    return f" {counted(keys, 'key')} now {'has' if keys == 1 else 'have'} no answer." if keys else ""


def of_undo(undone: Batch, decision: Decision) -> tuple[str, bool]:
    """The message for an undo, and whether the undo changed anything."""
    skipped = len(decision.skipped)
    why_skipped = f"{counted(skipped, 'memory')} had changed since, lost a key, or been quarantined with an ancestor."
    if not (done := _sentences_about_undo(decision.batch_id)):
        if Batch.objects.filter(undoes=undone).exclude(pk=decision.batch_id).filter(events__isnull=False).exists():
            return "Nothing was undone, because it has been undone before.", False
        return f"Nothing was undone. {why_skipped if skipped else 'That decision has no effect now.'}", False
    message = " ".join(["Redone." if is_reversal(undone) else "Undone.", *done])
    if skipped:
        message += f" Skipped {skipped:,} that had changed since, lost their key, or are quarantined with an ancestor."
    return message + keys_without_answer(decision.batch_id), True


def _sentences_about_undo(batch_id: UUID) -> list[str]:
    ends: dict[UUID, str] = {}
    events = Event.objects.filter(batch=batch_id).order_by("id")
    moves = events.values_list("memory", "cause", "before", "after", "was__pinned", "memory__pinned")
    for id, cause, before, after, was_pinned, is_pinned in moves:
        if before != after:
            ends[id] = f"now {after}"
        elif cause == EDITED_IN_PLACE:
            ends.setdefault(id, "as before the edit")
        elif was_pinned != is_pinned:
            ends.setdefault(id, "now pinned" if is_pinned else "no longer pinned")
        else:
            ends.setdefault(id, f"still {after}, for the earlier reason")
    done = [f"{counted(count, 'memory')} {_is(count)} {end}." for end, count in Counter(ends.values()).most_common()]
    flags = Flag.objects.filter(Q(reopened_in=batch_id) | Q(settled_in=batch_id))
    for status, count in Counter(flags.values_list("status", flat=True)).items():
        done.append(f"{counted(count, 'flag')} {_is(count)} {FlagStatus(status)} again.")
    if not done and _moved_embargoes(Batch.objects.get(pk=batch_id)):
        done.append("That changed only which memories are under embargo, that is, held back with an ancestor.")
    return done


def _moved_embargoes(undo: Batch) -> bool:
    theirs = Embargo.objects.filter(Q(placed_in=undo.pk) | Q(lifted_in=undo.pk), cascade__space=undo.space_id)
    return embargoes.cascade_of(undo) is not None or theirs.exists()


def _last_states(batch_id: UUID) -> dict[UUID, str]:
    return dict(Event.objects.filter(batch=batch_id).order_by("id").values_list("memory", "after"))


def _is(count: int) -> str:
    return "is" if count == 1 else "are"
