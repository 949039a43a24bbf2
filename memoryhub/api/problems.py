"""Every error of the API is an RFC 9457 problem document."""

import json
import logging
from collections.abc import Callable, Sequence
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja.errors import AuthenticationError, HttpError, ValidationError
from pydantic import BaseModel

from memoryhub.core import outages
from memoryhub.core.errors import Refusal, TooMany
from memoryhub.core.inputs import TooManyJsonValues, field_errors

MEDIA_TYPE = "application/problem+json"
MAX_FAULTS = 20
MEM0_PATHS = ("/v1/", "/v2/", "/v3/")

Respond = Callable[[HttpRequest], HttpResponse]

logger = logging.getLogger(__name__)


class Fault(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Fault] = []


def problem(status: int, detail: str = "", at_fault: Sequence[tuple[str, str]] = (), **more: object) -> HttpResponse:
    """`more` are further members of the document, such as the names that a caller may choose from."""
    # A field's name is the caller's text, and may not even be valid Unicode.
    errors = [Fault(field=field.encode(errors="replace").decode()[:200], message=cause) for field, cause in at_fault]
    detail = (
        detail or "; ".join(f"{fault.field}: {fault.message}" for fault in errors) or HTTPStatus(status).description
    )
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse(document.model_dump() | more, status=status, content_type=MEDIA_TYPE, headers=headers)


def _refused(request: HttpRequest, error: Refusal) -> HttpResponse:
    response = problem(error.status, str(error), [(error.field, error.message)] if error.field else [])
    if isinstance(error, TooMany):
        response["Retry-After"] = error.retry_after
    return response


def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    # A location starts with where the value came from, and for a body, the name of the view's parameter.
    located = [
        fault | {"loc": fault["loc"][2 if fault["loc"][0] == "body" else 1 :] or ["body"]}
        for fault in error.errors[:MAX_FAULTS]
    ]
    return problem(422, at_fault=list(field_errors(located)))


def _unknown(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    scheme = "Token" if request.path.startswith(MEM0_PATHS) else "Bearer"
    return problem(401, f"Send a valid API key, as `Authorization: {scheme} TOKEN`.")


def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    match error.__cause__:
        case None:
            return problem(error.status_code, error.message)
        case TooManyJsonValues() as cause:
            return problem(413, at_fault=[("body", str(cause))])
        case json.JSONDecodeError() as cause:
            why = f"is not JSON: {cause}"
        case RecursionError():
            why = "is nested too deeply"
        case UnicodeError():
            why = "is not UTF-8"
        case _:
            why = "holds a number that is too long"
    return problem(422, at_fault=[("body", why)])


def _too_big(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    # Most clients finish sending before they read, and would see a broken connection instead of this.
    for _ in range(128):
        if not request.read(1 << 20):
            break
    return problem(413, at_fault=[("body", f"is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MiB")])


def _unavailable(request: HttpRequest, error: OperationalError) -> HttpResponse:
    logger.error("PostgreSQL failed a request", exc_info=error)
    return problem(503, outages.explain(error))


HANDLERS: dict[type[Exception], Callable[..., HttpResponse]] = {
    Refusal: _refused,
    ValidationError: _invalid,
    AuthenticationError: _unknown,
    HttpError: _unreadable,
    RequestDataTooBig: _too_big,
    OperationalError: _unavailable,
}


def problem_middleware(respond: Respond) -> Respond:
    """Covers the errors that arise outside any route, such as a wrong path or method."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith(MEM0_PATHS):
            response = as_problem(request)
            response["Content-Type"] = "application/json"  # Of any other type, Mem0's client does not read `detail`.
            return response
        return as_problem(request) if request.path.startswith("/api/") else respond(request)

    def as_problem(request: HttpRequest) -> HttpResponse:
        if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
            return problem(411, "Send the body with a Content-Length.")  # Django would read it as empty.
        response = respond(request)
        if response.status_code < 400 or response.get("Content-Type") == MEDIA_TYPE:
            return response
        replacement = problem(response.status_code)
        if "Allow" in response:
            replacement["Allow"] = response["Allow"]
        return replacement

    return middleware
