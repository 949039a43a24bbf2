"""The checks of `memoryhub doctor`, for tests that have just put a space through something."""

from memoryhub.ledger.queries import embargoes
from memoryhub.operations.invariants import violations


def embargoed_ids(space):
    return {str(id) for id in embargoes().filter(memory__space=space).values_list("memory", flat=True)}


def check_ledger(space):
    assert list(violations(space)) == []
