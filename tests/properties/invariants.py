"""What must hold of a space's tables at any moment."""

from collections import Counter

from memoryhub.index.models import Corpus, Embedding, Entry, TermCount
from memoryhub.ledger.models import Event, Memory


def check_ledger(space):
    states = dict(Memory.objects.filter(space=space).values_list("id", "state"))
    replayed = {}
    for id, before, after in (
        Event.objects.filter(memory__space=space).order_by("id").values_list("memory", "before", "after")
    ):
        assert before == replayed.get(id)
        replayed[id] = after
    assert replayed == states

    active = {id for id, state in states.items() if state == "active"}
    entries = list(Entry.objects.filter(scope__space=space, active=True))
    assert {entry.pk for entry in entries} == active
    assert set(Embedding.objects.filter(scope__space=space, active=True).values_list("pk", flat=True)) <= active
    sizes = Corpus.objects.filter(scope__space=space).exclude(entries=0).values_list("scope", "entries")
    assert dict(sizes) == Counter(entry.scope_id for entry in entries)
    counted = {
        (row.scope_id, row.term): row.entries for row in TermCount.objects.filter(scope__space=space) if row.entries
    }
    assert counted == Counter((entry.scope_id, term) for entry in entries for term in entry.terms)
