import json

import pytest

from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.test_pages import MARKUP, html


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def test_an_admin_erases_a_memory_by_typing_the_word_and_gets_a_receipt(hub):
    memory, admin = hub.agent.write("Private words"), hub.person("admin")
    hub.agent.write(MARKUP, derived_from=[memory["id"]])
    path = f"memories/{memory['id']}/erase/"
    assert "1 descendant" in html(admin, hub, path)
    url, operator = f"/s/{hub.slug}/{path}", hub.person()
    assert (operator.get(url).status_code, operator.post(f"{url}confirm/", {"typed": "erase"}).status_code) == (
        403,
        403,
    )
    assert (admin.post(f"{url}confirm/", {"typed": "yes"}).status_code, hub.standing(memory)) == (422, "active")
    receipt = admin.post(f"{url}confirm/", {"typed": "erase"}, follow=True).text
    assert all(words in receipt for words in ("Erased 1 memory", "Backups", "1 descendant"))
    assert not any(words in receipt for words in ("Private words", "<img src=x"))
    assert "Erased 1 memory" in admin.get(url, follow=True).text


def test_a_scope_is_counted_first_and_erased_by_typing_its_name(hub):
    memory, admin = hub.agent.write("Private words", scope=MARKUP), hub.person("admin")
    url = f"/s/{hub.slug}/scopes/erase/"
    assert ('name="typed"' in admin.get(url).text, "Nothing to erase" in admin.get(url, {"scope": "x"}).text) == (
        False,
        True,
    )
    page = admin.get(url, {"scope": MARKUP}).text
    assert ("Erase the scope" in page, "<img src=x" in page) == (True, False)
    assert hub.person().post(f"{url}confirm/", {"scope": MARKUP, "typed": MARKUP}).status_code == 403
    assert admin.post(f"{url}confirm/", {"scope": MARKUP, "typed": "erase"}).status_code == 422
    receipt = admin.post(f"{url}confirm/", {"scope": MARKUP, "typed": MARKUP}).url
    assert "<progress" in admin.get(receipt).text
    hub.work()
    assert ("Erased 1 memory" in admin.get(receipt).text, hub.standing(memory)) == (True, "erased")


def test_the_page_asks_about_sub_scopes_and_suggests_similar_names(hub):
    hub.agent.write("A fact", scope="people.kim")
    below, admin = hub.agent.write("A diagnosis", scope="people.kim.health"), hub.person("admin")
    url, typed = f"/s/{hub.slug}/scopes/erase/", {"scope": "people.kim", "typed": "people.kim"}
    assert 'href="?scope=people.kim"' in admin.get(url, {"scope": "People.Kim"}).text
    question = admin.get(url, {"scope": "people.kim"}).text
    assert "people.kim.health" in question
    assert 'name="typed"' not in question
    assert admin.post(f"{url}confirm/", typed).status_code == 409
    assert 'name="under" value="true"' in admin.get(url, {"scope": "people.kim", "under": "true"}).text
    admin.post(f"{url}confirm/", typed | {"under": "true"})
    hub.work()
    assert hub.standing(below) == "erased"


def test_a_receipt_shows_its_date_and_reason_and_can_be_downloaded(hub):
    receipt = hub.admin.do("erase", hub.agent.write("Private words"), reason="Request 1042")["receipt"]
    admin, url = hub.person("admin"), f"/s/{hub.slug}/erasures/{receipt['batch_id']}/"
    page = admin.get(url).text
    assert "Request 1042" in page
    assert f" {receipt['at'][:4]}, {receipt['at'][11:19]} UTC" in page
    assert 'href="?download=1"' in page
    download = admin.get(url, {"download": 1})
    assert download["Content-Disposition"].startswith("attachment")
    assert json.loads(download.getvalue()) == receipt
