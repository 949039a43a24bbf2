"""What must hold of a space's tables at any moment."""

from collections import Counter

from memoryhub.index.models import Corpus, Embedding, Entry, TermCount
from memoryhub.ledger.models import Event, Memory
from memoryhub.ledger.queries import embargoes


def embargoed_ids(space):
    return {str(id) for id in embargoes().filter(memory__space=space).values_list("memory", flat=True)}


def check_ledger(space):
    states = dict(Memory.objects.filter(space=space).values_list("id", "state"))
    replayed = {}
    for id, before, after in (
        Event.objects.filter(memory__space=space).order_by("id").values_list("memory", "before", "after")
    ):
        assert before == replayed.get(id)
        replayed[id] = after
    assert replayed == states

    embargoed = embargoed_ids(space)
    assert not [id for id, state in states.items() if state in {"active", "pending"} and str(id) in embargoed]
    for memory in Memory.objects.filter(space=space, returns_to__isnull=False):
        assert (memory.state, str(memory.id) in embargoed) == ("quarantined", True)

    erased = [id for id, state in states.items() if state == "erased"]
    assert not any(model.objects.filter(pk__in=erased).exists() for model in (Entry, Embedding))

    active = {id for id, state in states.items() if state == "active"}
    entries = list(Entry.objects.filter(scope__space=space, active=True))
    assert {entry.pk for entry in entries} == active
    assert set(Embedding.objects.filter(scope__space=space, active=True).values_list("pk", flat=True)) <= active
    sizes = Corpus.objects.filter(scope__space=space).exclude(entries=0).values_list("scope", "entries")
    assert dict(sizes) == Counter(entry.scope_id for entry in entries)
    counted = {
        (row.scope_id, row.term): row.entries for row in TermCount.objects.filter(scope__space=space) if row.entries
    }
    assert counted == Counter((entry.scope_id, term) for entry in entries for term in [*entry.terms, *entry.labels])
