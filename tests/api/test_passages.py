"""Long memories and long queries. The stand-in's vectors say what share of a text is about cats."""

from importlib import import_module
from unittest.mock import patch

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryhub.core import sql
from memoryhub.embedding import pieces, reembedding
from memoryhub.index import actions, hnsw_indexes, passages
from memoryhub.index.models import Corpus, Passage, StagedPassage
from memoryhub.operations.invariants import violations
from memoryhub.operations.upkeep import queue_due_jobs
from tests.hub import Hub
from tests.traces import tables_with_a_vector_of

SHORT = ["The lift is inspected in May.", "Noor plays the oboe.", "Rent is due on the fifth.", "Noor likes soup."]
FACT, QUESTION = "Ilse faints at the sight of a spider.", "Who has arachnophobia?"
ROOMS = ["hall", "loft", "yard", "cellar", "porch", "garage", "studio", "office"]
MINUTES = [f"The members discussed the {room} and put off any decision about its paint until June." for room in ROOMS]
LOG = [f"2026-03-0{n + 1} 10:0{n}:00 INFO worker-{n} finished batch {n}17 in {n}4 ms, status ok" for n in range(8)]
CAT = "The cat " + "cat " * 24 + "sleeps."


def around(fact, filler=MINUTES, joint=" "):
    return joint.join([*filler, fact, *filler[:3]])


def by_share_of_cats(body):
    if any("refuse" in text for text in body["input"]):
        return 400, {}
    counts = [(text.count("cat"), len(text.split()) - text.count("cat") + 0.01) for text in body["input"]]
    return 200, {"data": [{"embedding": count if body["model"] == "old" else count[::-1]} for count in counts]}


class Killed(BaseException):
    pass


@pytest.fixture
def cats(stand_in):
    stand_in.answer = by_share_of_cats
    hub = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "old"})
    hub.choose = lambda model: hub.admin.call(
        "PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": model}}
    )
    yield hub
    assert list(violations(hub.space)) == []


def about_cats(hub, caller=None, **options):
    found = (caller or hub.agent).post("/search", query="cat", mode="vector", min_score=0.9, **options)
    return [memory["id"] for memory in found["results"]]


def kill_reembedding(hub, at):
    with patch.object(reembedding, at, side_effect=Killed), pytest.raises(Killed):
        reembedding.reembed(hub.space)


def unembedded(hub):
    return hub.admin.get("")["unembedded"]


def asked(stand_in, model):
    return [text for _, _, body in stand_in.requests if body["model"] == model for text in body["input"]]


@pytest.fixture(scope="module")
def household():
    hub = Hub()
    hub.agent.write_all([{"text": text} for text in SHORT])
    hub.work()
    return hub


LONG = {
    "minutes": around(FACT),
    "markdown": "# Minutes\n\n## Rooms\n\n- " + around(FACT, joint="\n- "),
    "log": around(f"2026-03-09 10:09:00 NOTE {FACT[:-1]}", LOG, "\n"),
    "one line": around(FACT).replace(".", "").lower(),
}


@pytest.mark.parametrize("form", LONG)
def test_a_fact_deep_in_a_long_memory_is_found_by_its_meaning(household, form):
    household.agent.write(LONG[form], scope=form)
    assert household.agent.texts(QUESTION, scope=["", form], mode="vector")[0] == LONG[form]


def test_a_function_word_does_not_outrank_the_passage_that_answers(household):
    household.agent.write_all([{"text": text, "scope": "chance"} for text in ("Noor has a bicycle.", LONG["log"])])
    household.work()
    assert household.agent.texts(QUESTION, scope=["", "chance"])[0] == LONG["log"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "文です。", "語", "🙂", " " * 90, "x" * 90]), max_size=300))
def test_passages_leave_out_no_word(parts):
    text = "".join(parts) + " and" * 101
    covered = {place for span in passages.split(text) for place in range(*span)}
    assert [place for place, character in enumerate(text) if character.isalnum() and place not in covered] == []


@pytest.mark.parametrize("unit", ["x", "word ", "a\n", "日本語", "文です。", "A sentence is here. " + "y" * 400 + "\n"])
def test_the_longest_text_has_a_bounded_number_of_short_passages(unit):
    spans = passages.split(unit * (256 * 1024 // len(unit.encode())))
    assert len(spans) <= passages.MAX_PASSAGES
    assert max(end - start for start, end in spans) <= 1000


def test_japanese_is_cut_at_its_own_full_stops():
    fact = "倉庫の鍵は受付の田中さんが預かっていて、毎週金曜日の夕方に返却します。"
    text = (filler := "会議では来年度の予算について話し合いましたが、結論は出ませんでした。" * 5) + fact + filler
    assert fact in passages.distinct_passages(text).values()


def test_a_memory_with_many_matching_passages_is_one_result(cats):
    long = cats.agent.write(" ".join(f"{CAT[:-1]} {n}." for n in range(60)))
    cats.agent.write_all([{"text": text} for text in SHORT])
    cats.work()
    found = [memory["id"] for memory in cats.agent.post("/search", query="cat", k=4)["results"]]
    assert found[0] == long["id"]
    assert len(set(found)) == 4


def test_a_passage_is_served_only_when_its_memory_is(cats):
    memory = cats.agent.write(around(CAT), tags=["minutes"])
    assert about_cats(cats) == [memory["id"]]
    assert about_cats(cats, scope="another") == []
    assert about_cats(cats, tags=["another"]) == []
    cats.operator.do("revoke", memory)
    assert about_cats(cats) == []
    assert about_cats(cats, cats.operator, as_of=memory["created_at"]) == [memory["id"]]
    cats.operator.do("repromote", memory)
    assert about_cats(cats) == [memory["id"]]


def test_a_worker_finishes_a_very_long_write(cats):
    memory = cats.agent.write(around(CAT, MINUTES * 20))
    assert unembedded(cats) == 1
    assert cats.agent.texts("cat", mode="vector", min_score=0) == [memory["text"]]
    cats.work()
    assert unembedded(cats) == 0
    assert about_cats(cats) == [memory["id"]]


def test_a_refused_passage_holds_up_no_other(cats):
    [memory] = cats.agent.write_all([{"text": around(CAT) + " " + MINUTES[0].replace("put off", "refuse")}])
    cats.work()
    assert about_cats(cats) == [memory["id"]]
    assert unembedded(cats) == 1


def test_many_passages_get_a_graph_in_which_a_log_hides_no_other_memory(cats, monkeypatch):
    monkeypatch.setattr(hnsw_indexes, "MIN_ENTRIES", 30)
    monkeypatch.setattr(actions, "MAX_GRAPH_RETURNS", 5)
    log = " ".join(f"The {'cat ' * (30 + n % 20)}sleeps{n}." for n in range(40))
    stored = cats.agent.write_all([{"text": text} for text in (log, around(CAT))])
    cats.agent.write_all([{"text": f"A cat cat of number {n}"} for n in range(12)])
    cats.work(), queue_due_jobs(cats.space), cats.work()
    with transaction.atomic():
        assert about_cats(cats, k=3) == [memory["id"] for memory in stored]
        graph = f"passage_graph_{cats.space.scope_set.get().pk}"
        assert sql.rows("SELECT pg_stat_get_xact_numscans(%(graph)s::regclass) > 0", {"graph": graph}) == [(True,)]

    cats.operator.do("revoke", stored[1])
    cats.operator.do("repromote", stored[1])
    assert unembedded(cats) == 1
    cats.work()
    assert stored[1]["id"] in about_cats(cats, k=3)


def test_a_change_of_embedder_that_is_interrupted_makes_each_passage_once(cats, stand_in, monkeypatch):
    memory = cats.agent.write(around(CAT))
    cats.choose("new")
    monkeypatch.setattr(pieces, "BATCH", 4)
    kill_reembedding(cats, at="give_way")
    assert about_cats(cats) == [memory["id"]]
    cats.work()
    assert sorted(set(asked(stand_in, "new"))) == sorted(asked(stand_in, "new"))
    assert about_cats(cats) == [memory["id"]]
    assert unembedded(cats) == 0
    assert tables_with_a_vector_of(memory) == {"index_embedding", "index_passage"}


@pytest.fixture
def staged(cats):
    """A long memory whose new passages are staged."""

    memory = cats.agent.write(around(CAT))
    cats.choose("new")
    kill_reembedding(cats, at="_switch")
    assert StagedPassage.objects.filter(memory_id=memory["id"]).exists()
    return memory


def test_cancelling_a_change_drops_its_passages(cats, staged):
    cats.choose("old")
    assert tables_with_a_vector_of(staged) == {"index_embedding", "index_passage"}
    assert about_cats(cats) == [staged["id"]]


def test_erasure_reaches_passages_and_staged_ones(cats, staged):
    cats.admin.do("erase", staged)
    assert tables_with_a_vector_of(staged) == set()


def test_a_change_to_callers_vectors_drops_the_passages(cats):
    memory = cats.agent.write(around(CAT))
    cats.admin.call("PATCH", "", {"embedder": {"kind": "client", "dimensions": 2}})
    cats.work()
    assert tables_with_a_vector_of(memory) == set()
    assert tables_with_a_vector_of(cats.agent.write(around(FACT), embedding=[1, 0])) == {"index_embedding"}
    assert unembedded(cats) == 0


def without_passages(hub):
    Passage.objects.filter(scope__space=hub.space).delete()
    Corpus.objects.filter(scope__space=hub.space).update(passages=0)


def test_reindexing_makes_lost_passages_again(cats, command):
    memory = cats.agent.write(around(CAT))
    without_passages(cats)
    command("reindex", "--space", cats.slug)
    cats.work()
    assert about_cats(cats) == [memory["id"]]


def test_an_upgrade_has_a_worker_make_the_passages_of_long_memories(cats):
    memory, _ = cats.agent.write(around(CAT)), cats.agent.write("A short one")
    without_passages(cats)
    statement = import_module("memoryhub.index.migrations.0010_passages").AWAIT_PASSAGES
    sql.execute(statement.replace("WHERE", f"WHERE space_id = {cats.space.pk} AND"))  # Other tests have spaces too.
    assert unembedded(cats) == 1
    assert memory["text"] in cats.agent.texts("cat", mode="vector", min_score=0)
    cats.work()
    assert about_cats(cats) == [memory["id"]]


def test_a_native_import_makes_passages_again(cats, command, tmp_path):
    cats.agent.write(around(CAT))
    copy = Hub(embedder=cats.space.stored_embedder)
    command("export", "--space", cats.slug, "--output", tmp_path / "space.jsonl")
    command("import", tmp_path / "space.jsonl", "--space", copy.slug)
    copy.work()
    assert len(about_cats(copy)) == 1
