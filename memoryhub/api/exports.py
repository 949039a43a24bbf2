from typing import Any

from ninja import Query

from memoryhub.api.routing import OPERATOR, Call, Router
from memoryhub.exchange.exporting import Export, download

router = Router(tags=["Exports"])


@router.get("/export", auth=OPERATOR)
def download_export(request: Call, query: Query[Export]) -> Any:
    """The space as a file, streamed from one snapshot. `native` is lossless, and `memoryhub import` reads it back."""
    return download(request.space, query)
