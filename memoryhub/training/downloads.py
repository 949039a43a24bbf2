from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from memoryhub.errors import Conflict
from memoryhub.training.models import Dataset

CHUNK = 500


def download(dataset: Dataset, side: str) -> StreamingHttpResponse:
    """One side of a dataset, as both the API and the dashboard send it."""
    if dataset.withdrawn:
        raise Conflict("This dataset has been withdrawn.")
    lines = dataset.rows.filter(side=side).order_by("id").values_list("line", flat=True).iterator(CHUNK)
    name = f"{dataset.space.slug}-v{dataset.version}-{side}.jsonl"
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    return StreamingHttpResponse(lines, content_type="application/jsonl; charset=utf-8", headers=headers)
