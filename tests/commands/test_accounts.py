from urllib.parse import urlsplit

from django.db import transaction
from django.test import Client

from memoryhub.accounts.actions import ensure_admin
from memoryhub.accounts.models import ApiKey, Membership
from tests.hub import Caller, fresh, problem


def test_a_key_is_printed_once_stored_hashed_and_revoked(hub, command):
    _, output = command(
        "key", "create", "--role", "agent", "--space", hub.slug, "--trust", "untrusted", "--name", "crawler"
    )
    [token] = output.splitlines()
    agent = Caller(token, f"/spaces/{hub.slug}")
    assert agent.write("A fact")["trust"] == "untrusted"
    listed = command("key", "list")[1]
    assert token not in listed + str(list(ApiKey.objects.values()))
    [id] = (line.split()[0] for line in listed.splitlines() if "crawler" in line)
    assert command("key", "revoke", id)[0] == 0
    problem(agent.send("GET", ""), 401)


def test_a_key_needs_a_space_that_exists(command):
    assert command("key", "create", "--role", "agent") == (1, "space: is required for any role but admin")
    assert command("key", "create", "--role", "agent", "--space", "nowhere") == (
        1,
        "space: there is none named 'nowhere'",
    )


def test_a_link_signs_its_person_in_once_and_to_their_space_only(hub, command):
    name, other = fresh("dana"), fresh("other")
    command("space", "add", other)
    command("user", "add", name, "--role", "viewer", "--space", hub.slug)
    [link] = command("login", name)[1].splitlines()
    browser = Client()
    assert browser.get(urlsplit(link).path, follow=True).request["PATH_INFO"] == f"/s/{hub.slug}/"
    assert browser.get(f"/s/{other}/").status_code == 404
    assert Client().get(urlsplit(link).path).status_code == 403


def test_an_unknown_person_gets_no_link(command):
    assert command("login", "nobody-at-all")[0] == 1


def test_a_person_who_leaves_is_listed_and_shut_out_of_every_space(hub, command):
    browser, first = hub.person("viewer"), ensure_admin().username
    command("user", "add", browser.name, "--role", "admin")
    link = urlsplit(command("login", browser.name)[1].strip()).path

    def roles():
        return [line.split()[1:] for line in command("user", "list")[1].splitlines() if line.split()[0] == browser.name]

    assert roles() == [["admin", "(all)"], ["viewer", hub.slug]]
    command("user", "add", browser.name, "--role", "admin", "--space", hub.slug)
    assert command("user", "remove", browser.name, "--space", hub.slug)[0] == 0
    assert (roles(), browser.get(f"/s/{hub.slug}/").status_code) == ([["admin", "(all)"]], 200)
    assert command("user", "remove", browser.name)[0] == 0
    assert (roles(), browser.get("/spaces/").status_code, Client().get(link).status_code) == ([], 302, 403)
    assert command("user", "remove", browser.name) == (1, f"{browser.name} has no role.")

    with transaction.atomic():
        Membership.objects.filter(space=None).exclude(user__username=first).delete()
        assert "last admin" in command("user", "remove", first)[1]
        transaction.set_rollback(True)
