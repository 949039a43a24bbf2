"""Signing in and out, and choosing a space."""

from django.contrib import auth
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from memoryhub.accounts.actions import redeem_sign_in_token
from memoryhub.accounts.queries import hub_admins, spaces_of_user
from memoryhub.dashboard.pages import Visit, go, page, show
from memoryhub.errors import Forbidden
from memoryhub.spaces.actions import create_space


@page(None)
def sign_in(request: Visit) -> HttpResponse:
    return show(request, "sign_in.html")


@page(None)
def follow_link(request: Visit, token: str) -> HttpResponse:
    if user := redeem_sign_in_token(token):
        auth.login(request, user)
    elif not request.user.is_authenticated:
        return show(request, "sign_in.html", {"spent": True}, status=403)
    return redirect("home")


@page(None, method="POST")
def sign_out(request: Visit) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")


@page()
def home(request: Visit) -> HttpResponse:
    found = spaces_of_user(request.user)[:2]
    return redirect("overview", found[0].slug) if len(found) == 1 else redirect("spaces")


@page()
def spaces(request: Visit) -> HttpResponse:
    return show(request, "spaces.html", {"spaces": spaces_of_user(request.user), "may_add": _is_hub_admin(request)})


@page(method="POST")
def add_space(request: Visit) -> HttpResponse:
    if not _is_hub_admin(request):
        raise Forbidden("Only an admin of every space can add one.")
    return go(request, reverse("overview", args=[create_space(request.POST.get("slug", "").strip()).slug]))


def _is_hub_admin(request: Visit) -> bool:
    return hub_admins().filter(pk=request.user.pk).exists()
