"""Making every form safe to submit twice.

Django masks the CSRF token anew for each page that it renders. So two requests with the same token, address and fields
are one form, sent twice. The second waits for the first, does nothing, and is sent where the first was sent.
"""

import json
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.crypto import salted_hmac

from memoryhub.core import sql

_LARGEST_FORM = 2 * 1024 * 1024
_LAST_FORM = "last_form"
_REDIRECTS = ("Location", "HX-Redirect", "HX-Refresh")


def only_once(request: HttpRequest, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Only a form that was answered with a redirect counts as done. Previews, errors and uploads can be repeated."""
    is_upload = int(request.headers.get("Content-Length") or 0) > _LARGEST_FORM or request.FILES
    if is_upload or "csrfmiddlewaretoken" not in request.POST:
        return respond()
    form = _fingerprint(request)
    with sql.session_lock(sql.Lock.FORMS, int(form[:7], 16)):
        # Read again, since the first request may have saved the session while this one waited.
        last = type(request.session)(request.session.session_key).get(_LAST_FORM)
        if last and last["form"] == form:
            return HttpResponse(status=last["status"], headers=last["headers"])
        response = respond()
        # A query may hold what a person searched for, which erasure would not find in a session.
        if headers := {name: response[name].partition("?")[0] for name in _REDIRECTS if name in response}:
            request.session[_LAST_FORM] = {"form": form, "status": response.status_code, "headers": headers}
            request.session.save()
        return response


def _fingerprint(request: HttpRequest) -> str:
    sent = [request.get_full_path(), sorted(request.POST.lists())]
    return salted_hmac(__name__, json.dumps(sent), algorithm="sha256").hexdigest()
