"""Responses that a browser saves as a file."""

from collections.abc import Iterable

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header


def download_response(content: Iterable[str] | Iterable[bytes], media_type: str, name: str) -> StreamingHttpResponse:
    """Stream `content` as a UTF-8 file called `name`."""
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    return StreamingHttpResponse(content, content_type=f"{media_type}; charset=utf-8", headers=headers)
