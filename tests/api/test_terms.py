"""All that names a memory finds it: its names, the words in its identifiers, and other forms of its words."""

import pytest

from memoryhub.index import actions as index
from memoryhub.index.entry_terms import EntryTerms
from memoryhub.index.models import Reindexing, TermCount
from memoryhub.index.terms import count_terms, labels_of
from memoryhub.operations import renewing_keywords, upkeep
from memoryhub.operations.invariants import violations
from tests.hub import CLIENT_VECTORS, Hub

IDENTIFIERS = {
    "user config": "Call parseUserConfig first.",
    "server": "HTTPServer is single-threaded.",
    "maxRetryCount": "max_retry_count is five.",
    "count retries": "Count the retries.",
    "2.10.1": "We shipped v2.10.1 on Friday, after a long week of tests.",
    "v2.1.10": "2.1.10 is old.",
    "10.0.3.7": "The printer in the hall listens on 10.0.3.7:631.",
    "10.0.7.3": "Camera: 10.0.7.3",
    "ADR-0012": "See docs/ADR-0012-use-postgres.md for all of the reasons.",
    "ADR-0021": "ADR-0021 replaces 0012.",
    "C++": "The engine of the game is written in C++17.",
    "C#": "The editor of the game is written in C#.",
    "C": "The driver for the old controller of the game is written in C.",
    ".NET": "The shop of the game runs on ASP.NET.",
    "net": "Net price",
}
FORMS = {
    "больница": "Ольга работает в больнице.",
    "Haus": "Die Häuser am See wurden verkauft.",
    "factura": "Las facturas se pagan los lunes.",
    "cheval": "Elle élève des chevaux en Normandie.",
    "talo": "Koira asuu talossa.",
    "kitap": "Kitapları rafa koydu.",
    "spotkanie": "Nie lubi długich spotkań ani rozmów o spotkaniach.",
    "bil": "Bilarna står i garaget.",
    "γάτα": "Οι γάτες κοιμούνται.",
    "مدرسة": "ذهب الولد إلى المدرسة",
    "autenticacao": "A autenticação usa chaves físicas.",
    "договоры": "The client wrote that the file is called договор.",
    "running": "She runs daily.",
}


@pytest.fixture
def by_words():
    return Hub(embedder=CLIENT_VECTORS)


def best(hub, query, **options):
    return next(iter(hub.agent.texts(query, **options)), None)


def listed(hub, typed, texts):
    page = hub.person().get(f"/s/{hub.slug}/memories/", {"q": typed}).content.decode()
    return [text for text in texts if text in page]


@pytest.mark.parametrize("answers", [IDENTIFIERS, FORMS], ids=["identifiers", "forms"])
def test_each_query_finds_its_own_memory_first(by_words, answers):
    by_words.agent.write_all([{"text": text} for text in answers.values()])
    assert {query: best(by_words, query) for query in answers} == answers


def test_a_word_counts_once_however_many_of_its_terms_match(by_words):
    texts = ["Der Drucker ist im Keller.", "The Drucker is down there."]
    by_words.agent.write_all([{"text": text} for text in texts])
    assert [found["score"] for found in by_words.agent.post("/search", query="Drucker")["results"]] == [1, 1]


def test_function_words_count_for_less_in_any_language(by_words):
    texts = ["Wie immer ist die Kantine voll.", "Kündigungsfrist: drei Monate zum Ende eines Quartals."]
    by_words.agent.write_all([{"text": text} for text in texts])
    assert best(by_words, "Wie ist das mit Kündigungsfristen?") == texts[1]


def test_a_title_description_tag_or_meaningful_key_finds_a_memory(by_words):
    named = {
        "orchards": {"text": "One", "metadata": {"Title": "The orchard"}},
        "dropping": {"text": "Two", "metadata": {"description": "When the line drops"}},
        "billing": {"text": "Three", "tags": ["billing"]},
        "shoe size": {"text": "Four", "key": "ann/shoeSize"},
        "собака": {"text": "Five", "tags": ["собаки"]},
        "Kündigung": {"text": "This is what the contract has on it", "metadata": {"name": "Kündigungen"}},
    }
    by_words.agent.write_all([*named.values(), {"text": "Six", "key": "mem_3f9a1c22", "metadata": {"title": 7}}])
    assert [by_words.agent.texts(query) for query in named] == [[write["text"]] for write in named.values()]
    assert by_words.agent.texts("mem") == []


def test_a_title_outranks_a_text_that_is_only_close_in_meaning(hub):
    hub.agent.write("Wifi for guests is switched off at night.")
    hub.agent.write("Power-cycle the white box under the stairs.", metadata={"title": "Guest wifi troubleshooting"})
    assert best(hub, "guest wifi troubleshooting").startswith("Power-cycle")


def test_of_two_texts_with_a_word_the_one_that_is_named_for_it_comes_first(by_words):
    by_words.agent.write("Run the deploy script after lunch.", metadata={"title": "How to deploy"})
    by_words.agent.write("No deploy today.")
    assert best(by_words, "deploy").startswith("Run")


def test_a_tag_does_not_drown_the_text(hub):
    hub.agent.write("Questions about billing go to Priya, who sits on the second floor.")
    hub.agent.write_all([{"text": f"Desk {n} is free.", "tags": ["billing"]} for n in range(5)])
    hub.work()
    assert "Priya" in best(hub, "billing")


def test_names_follow_an_edit_and_its_undo_and_go_with_erasure(by_words):
    hub = by_words
    memory = hub.agent.write("A note", tags=["walrus"], metadata={"title": "Quince"})
    hub.operator.do("revise", memory, text="A note", tags=["heron"], metadata={"title": "Medlar"})
    assert [word for word in ("walrus", "quince", "heron", "medlar") if best(hub, word)] == ["heron", "medlar"]
    hub.operator.undo(hub.last_batch(memory))
    assert [word for word in ("walrus", "quince", "heron", "medlar") if best(hub, word)] == ["walrus", "quince"]
    assert list(violations(hub.space)) == []
    hub.admin.do("erase", memory)
    assert not TermCount.objects.filter(scope__space=hub.space).exists()


def test_the_search_box_filters_by_other_forms_and_whole_identifiers(by_words):
    texts = ["Ольга работает в больнице", "NAS at 10.0.3.7", "Camera at 10.0.7.3", "Likes ice cream"]
    by_words.agent.write_all([{"text": text} for text in texts])
    assert listed(by_words, "больница OR 10.0.3.7 OR ice-cream", texts) == [*texts[:2], texts[3]]


def test_memories_with_the_same_names_do_not_look_alike(by_words):
    hub, names = by_words, {"metadata": {"title": "Quarterly planning notes from our long northern regional offsite"}}
    hub.operator.do("revoke", hub.agent.write("Budgets froze.", **names))
    hub.agent.write_all([{"text": text, **names} for text in ("Hiring resumes.", "Lunch arrived.")])
    upkeep.queue_due_jobs(hub.space)
    hub.work()
    assert hub.flags() == []


@pytest.fixture
def upgraded(by_words, monkeypatch):
    """A space with the terms of 0.1.0, just after its migration."""

    def old_terms(text, subject, tags, metadata):
        return EntryTerms(count_terms(text), count_terms(text).total(), labels_of(subject, tags))

    with monkeypatch.context() as patch:
        patch.setattr(index, "entry_terms", old_terms)
        by_words.agent.write_all([{"text": text, "metadata": {"title": "Quince"}} for text in FORMS.values()])
    Reindexing.objects.create(space=by_words.space, total=len(FORMS))
    return by_words


def test_old_terms_serve_until_a_worker_has_renewed_them(upgraded, monkeypatch):
    def stop_half_way(share):
        if share > 0.3:
            raise InterruptedError

    monkeypatch.setattr(renewing_keywords, "READ_AT_ONCE", 5)
    assert best(upgraded, "больнице") == FORMS["больница"]
    with pytest.raises(InterruptedError):
        renewing_keywords.renew_keywords(upgraded.space, stop_half_way)
    assert len(upgraded.agent.texts("quince", k=50)) == 5
    assert upgraded.admin.get("")["reindexing"] == pytest.approx(5 / len(FORMS), abs=0.001)
    assert list(violations(upgraded.space)) == []
    upgraded.work()
    assert {query: best(upgraded, query) for query in FORMS} == FORMS
    assert upgraded.admin.get("")["reindexing"] is None
    assert list(violations(upgraded.space)) == []


def test_an_edit_during_the_renewal_keeps_its_terms(upgraded, monkeypatch):
    memory, outdated_entries = upgraded.admin.items("/memories")[0], index.outdated_entries

    def edit_meanwhile(documents):
        monkeypatch.undo()
        found = outdated_entries(documents)
        upgraded.operator.do("revise", memory, text=memory["text"], metadata={"title": "Medlar"})
        return found

    monkeypatch.setattr(index, "outdated_entries", edit_meanwhile)
    upgraded.work()
    assert upgraded.agent.texts("medlar") == [memory["text"]]
