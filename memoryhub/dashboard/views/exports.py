from django.http import StreamingHttpResponse

from memoryhub.accounts.actors import Permission
from memoryhub.dashboard.pages import Visit, page, parse
from memoryhub.exporters.actions import Export, download


@page(Permission.CURATE)
def export(request: Visit) -> StreamingHttpResponse:
    return download(request.space, parse(Export, request.GET))
