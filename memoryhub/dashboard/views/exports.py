from django.http import StreamingHttpResponse

from memoryhub.accounts.actors import Permission
from memoryhub.dashboard.pages import Visit, page, parse
from memoryhub.exchange.exporting import Export, download


@page(Permission.CURATE)
def export(request: Visit) -> StreamingHttpResponse:
    return download(request.space, parse(Export, request.GET))
