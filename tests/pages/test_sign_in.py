from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client

from memoryhub.accounts import login_throttle
from memoryhub.accounts.actions import add_user, create_sign_in_token
from memoryhub.accounts.models import FailedSignIn, SignInLink, User
from memoryhub.core import clock
from tests.hub import CLIENT_VECTORS, Hub, fresh

PASSWORD, OTHER = "correct horse battery", "another long phrase"


@pytest.fixture(autouse=True)
def _quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    FailedSignIn.objects.all().delete()


@pytest.fixture
def user():
    user = add_user(fresh("dana"), role="viewer", space=None)
    assert choose(by_link(user), PASSWORD).status_code == 302
    return user


def by_link(user):
    browser = Client()
    browser.get(f"/sign-in/{create_sign_in_token(user)}")
    return browser


def sign_in(name, password, url="/sign-in/", **request):
    return Client().post(url, {"username": name, "password": password}, **request)


def choose(browser, password, **more):
    return browser.post("/password/", {"new_password1": password, "new_password2": password} | more)


def is_in(browser):
    return browser.get("/spaces/").status_code == 200


def later(**time):
    return clock.set_to(clock.now() + timedelta(**time))


def test_a_password_signs_in_and_leads_on_only_within_the_site(user):
    for wanted, reached in {"/spaces/?a=b": "/spaces/?a=b", "//example.com/": "/", "sign-out": "/"}.items():
        response = sign_in(user.username, PASSWORD, query_params={"next": wanted})
        assert (response["Location"], is_in(response.client)) == (reached, True)
    assert 'action="/sign-in/?next=%2Fspaces%2F"' in Client().get("/spaces/", follow=True).text
    response.client.post("/sign-out/")
    assert not is_in(response.client)


def test_a_wrong_password_and_an_unknown_name_look_the_same(user):
    without = add_user(fresh("new"), role="viewer", space=None)
    for name in (user.username, without.username, "nobody"):
        response = sign_in(name, OTHER)
        assert (response.status_code, "do not match" in response.text, is_in(response.client)) == (422, True, False)
    assert [sign_in(*given).status_code for given in [("a\x00", OTHER), (user.username, "")]] == [422, 422]
    assert "nobody" not in str(list(FailedSignIn.objects.values()))


@pytest.mark.parametrize("weak", ["short", "123456789012345", "1qaz2wsx3edc"])
def test_a_weak_password_is_refused(user, weak):
    assert "This password is" in choose(by_link(user), weak).text
    assert sign_in(user.username, PASSWORD).status_code == 302


def test_changing_a_password_takes_the_old_one_and_ends_other_sessions_and_links(user):
    browser, elsewhere = (sign_in(user.username, PASSWORD).client for _ in range(2))
    unused = create_sign_in_token(user)
    assert choose(browser, OTHER, old_password="wrong").status_code == 422
    assert choose(browser, OTHER, old_password=PASSWORD).status_code == 302
    assert (is_in(browser), is_in(elsewhere), Client().get(f"/sign-in/{unused}").status_code) == (True, False, 403)
    assert [sign_in(user.username, password).status_code for password in (PASSWORD, OTHER)] == [422, 302]


def test_only_a_fresh_link_stands_in_for_a_forgotten_password(user):
    browser = by_link(user)
    with later(minutes=16):
        assert choose(browser, OTHER).status_code == 422
    assert choose(browser, OTHER).status_code == 302


def test_guessing_is_throttled_for_a_while_but_links_still_work(user):
    browser = sign_in(user.username, PASSWORD).client
    assert {sign_in(user.username, OTHER, REMOTE_ADDR=f"192.0.2.{n}").status_code for n in range(10)} == {422}
    refused = sign_in(user.username, PASSWORD)
    assert (refused.status_code, "Try again in 15 minutes" in refused.text) == (429, True)
    assert 800 < int(refused["Retry-After"]) <= 900
    assert choose(browser, OTHER, old_password=PASSWORD).status_code == 429
    assert is_in(by_link(user))
    with later(minutes=15):
        assert sign_in(user.username, PASSWORD).status_code == 302


def test_guesses_made_at_once_do_not_pass_the_limit(user):
    def guess(_):
        try:
            return sign_in(user.username, OTHER).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(guess, range(16)))
    assert (set(statuses), statuses.count(422) <= 10) == ({422, 429}, True)


@pytest.mark.parametrize(("public_url", "status"), [("", 429), ("https://memory.example.com", 302)])
def test_one_address_cannot_try_many_names(user, settings, monkeypatch, public_url, status):
    settings.PUBLIC_URL = public_url
    monkeypatch.setitem(login_throttle.LIMITS, "address", 3)
    tries = [sign_in(f"name{n}", OTHER, headers={"X-Forwarded-For": f"192.0.2.{n}, 192.0.2.50"}) for n in range(4)]
    assert [response.status_code for response in tries] == [422, 422, 422, 429]
    assert sign_in(user.username, PASSWORD, headers={"X-Forwarded-For": "192.0.2.51"}).status_code == status


def test_a_link_is_stored_hashed_and_expires(user):
    token = create_sign_in_token(user)
    assert token not in str(list(SignInLink.objects.values()))
    SignInLink.objects.filter(user=user).update(expires_at=clock.now())
    assert "has expired" in Client().get(f"/sign-in/{token}").text


def test_a_password_being_chosen_does_not_outlast_the_end_of_every_way_in(monkeypatch):
    """Or whoever holds a link from one space's admin could keep choosing one, until its person gains a role."""
    user = add_user(fresh("dana"), role="viewer", space=Hub(embedder=CLIENT_VECTORS).space)
    User.objects.filter(pk=user.pk).update(vouched_by_a_space=True)
    browser, hash_password = by_link(user), User.set_password

    def meanwhile(self, password):
        add_user(user.username, role="admin", space=None)
        hash_password(self, password)

    monkeypatch.setattr(User, "set_password", meanwhile)
    assert choose(browser, PASSWORD).status_code == 409
    monkeypatch.undo()
    assert (is_in(browser), sign_in(user.username, PASSWORD).status_code) == (False, 422)
