"""The database holds the ledger's invariants against code that forgets them."""

import pytest
from django.db import IntegrityError

from memoryhub.core import sql


@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        (
            "UPDATE ledger_memory SET state = 'active', cause = NULL, superseded_by_id = NULL WHERE id = %(id)s",
            "one_holder",
        ),
        ("UPDATE ledger_memory SET state = 'pruned', cause = 'history' WHERE id = %(id)s", "without an event"),
        ("UPDATE ledger_memory SET cause = NULL WHERE id = %(id)s", "cause_fits_state"),
        ("UPDATE ledger_memory SET text = 'Eleven' WHERE id = %(id)s", "never changes"),
        ("UPDATE ledger_event SET actor = 'someone else' WHERE memory_id = %(id)s", "never changes"),
        ("UPDATE ledger_event SET reason = 'a better one' WHERE memory_id = %(id)s", "never changes"),
        ("DELETE FROM ledger_event WHERE memory_id = %(id)s", "never deleted"),
    ],
)
def test_it_refuses(hub, statement, refusal):
    old, _ = hub.agent.write_all([{"text": "Ten", "key": "price"}, {"text": "Twelve", "key": "price"}])
    with pytest.raises(IntegrityError, match=refusal):
        sql.execute(statement, {"id": old["id"]})


def test_it_refuses_to_give_an_erased_memory_content_or_another_state(hub):
    memory = hub.agent.write("A fact")
    hub.admin.do("erase", memory)
    for change, refusal in (
        ("text = 'A fact'", "no content"),
        ("source = 'a'", "no content"),
        ("state = 'pending'", "stays"),
    ):
        with pytest.raises(IntegrityError, match=refusal):
            sql.execute(f"UPDATE ledger_memory SET {change} WHERE id = %(id)s", {"id": memory["id"]})


def test_it_lets_a_reason_be_blanked(hub):
    memory = hub.agent.write("A fact", reason="private")
    sql.execute("UPDATE ledger_event SET reason = NULL WHERE memory_id = %(id)s", {"id": memory["id"]})
    assert hub.events(memory)[0]["reason"] is None
