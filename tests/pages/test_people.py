"""Adding and removing people, and the links by which they come in."""

import re

import pytest
from django.test import Client

from memoryhub.accounts.actions import add_user, create_sign_in_token
from memoryhub.accounts.models import FailedSignIn, Membership, User
from tests.hub import CLIENT_VECTORS, Hub, fresh
from tests.pages.test_sign_in import PASSWORD, by_link, choose, is_in, sign_in


@pytest.fixture(autouse=True)
def _quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    FailedSignIn.objects.all().delete()


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def admin():
    browser = by_link(user := add_user(fresh("root"), role="admin", space=None))
    browser.name = user.username
    return browser


def members(browser, hub, path="", **form):
    return browser.post(f"/s/{hub.slug}/settings/members/{path}", form, follow=True)


def invite(admin, hub, name):
    return re.search(r"/sign-in/[\w-]+", members(admin, hub, name=name, role="viewer").text)[0]


def signed_in_as(browser):
    return re.search(r"Signed in as (\S+)<", browser.get("/spaces/").text)[1]


@pytest.mark.parametrize("removal", ["on the page", "by an earlier release"])
def test_someone_who_was_removed_does_not_come_back_with_their_namesake(hub, admin, removal):
    otto = add_user(fresh("otto"), role="viewer", space=hub.space)
    choose(session := by_link(otto), PASSWORD)
    unused = create_sign_in_token(otto)
    if removal == "on the page":
        members(admin, hub, "remove/", name=otto.username)
    else:
        Membership.objects.filter(user=otto).delete()
    members(admin, Hub(embedder=CLIENT_VECTORS), name=otto.username, role="admin")

    assert not is_in(session)
    assert sign_in(otto.username, PASSWORD).status_code == 422
    assert Client().get(f"/sign-in/{unused}").status_code == 403


def test_leaving_one_of_two_spaces_signs_nobody_out(hub, admin):
    otto = add_user(fresh("otto"), role="viewer", space=hub.space)
    add_user(otto.username, role="viewer", space=Hub(embedder=CLIENT_VECTORS).space)
    session = by_link(otto)
    members(admin, hub, "remove/", name=otto.username)
    assert is_in(session)


def test_removing_never_raises_a_role(hub, admin, command):
    name = add_user(fresh("wide"), role="admin", space=None).username
    add_user(name, role="viewer", space=hub.space)
    assert members(admin, hub, "remove/", name=name).status_code == 409
    assert command("user", "remove", name, "--space", hub.slug)[0] == 1
    assert Membership.objects.get(user__username=name, space=hub.space).role == "viewer"


def test_removing_says_when_a_lesser_role_remains(hub, admin):
    name = add_user(fresh("wide"), role="viewer", space=None).username
    add_user(name, role="admin", space=hub.space)
    assert f"{name} can still come here as viewer" in members(admin, hub, "remove/", name=name).text


def test_opening_a_colleagues_link_asks_first_and_leaves_it_unused(hub, admin):
    link = invite(admin, hub, name := fresh("vera"))
    assert "This link is for someone else" in admin.get(link).text
    assert signed_in_as(admin) == admin.name

    (vera := Client()).get(link)
    assert signed_in_as(vera) == name


@pytest.mark.parametrize(
    "agent",
    [
        "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)",
        "Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5",
        "TelegramBot (like TwitterBot)",
        "facebookexternalhit/1.1",
        "WhatsApp/2",
    ],
)
def test_a_chat_programs_preview_leaves_a_link_unused(hub, admin, agent):
    link = invite(admin, hub, name := fresh("vera"))
    (previewer := Client(headers={"User-Agent": agent})).get(link)
    assert not is_in(previewer)

    (vera := Client()).get(link)
    assert signed_in_as(vera) == name


def test_someone_can_choose_to_switch_accounts(hub, admin):
    admin.post(invite(admin, hub, name := fresh("vera")))
    assert signed_in_as(admin) == name


def test_a_new_member_is_asked_for_a_password_until_they_have_one(hub, admin):
    vera = Client()
    assert vera.get(invite(admin, hub, fresh("vera")), follow=True).request["PATH_INFO"] == "/password/"
    assert "You have no password yet" in vera.get(f"/s/{hub.slug}/").text
    choose(vera, PASSWORD)
    assert "You have no password yet" not in vera.get(f"/s/{hub.slug}/").text


def test_a_name_is_one_person_in_any_case(hub, admin, command):
    name = f"{fresh('Véra')}@shop.example"
    members(admin, hub, name=name, role="viewer")
    members(admin, hub, name=name.lower(), role="operator")
    assert list(Membership.objects.filter(space=hub.space).values_list("user__username", "role")) == [
        (name, "operator")
    ]

    choose(by_link(User.objects.get(username=name)), PASSWORD)
    assert sign_in(name.upper(), PASSWORD).status_code == 302
    assert command("login", name.upper())[0] == 0
    assert command("user", "remove", name.upper())[0] == 0


def test_two_older_accounts_that_differ_only_in_case_each_keep_their_own():
    name = fresh("Vera")
    for spelling in (name, name.lower()):
        User.objects.create_user(spelling, password=PASSWORD)
    for spelling in (name, name.lower()):
        assert signed_in_as(sign_in(spelling, PASSWORD).client) == spelling


def test_the_spaces_page_has_a_way_out(admin):
    assert 'action="/sign-out/"' in admin.get("/spaces/").text
