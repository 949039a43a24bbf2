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
