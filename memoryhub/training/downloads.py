"""A dataset's files, as both the API and the dashboard send them."""

from collections.abc import Iterable, Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from memoryhub.errors import Conflict
from memoryhub.training import manifests
from memoryhub.training.models import Dataset

CHUNK = 200


def lines(dataset: Dataset, side: str) -> Iterator[str]:
    if dataset.withdrawn:
        raise Conflict("This dataset has been withdrawn.")
    return dataset.rows.filter(side=side).exclude(line="").order_by("id").values_list("line", flat=True).iterator(CHUNK)


def download(dataset: Dataset, side: str) -> StreamingHttpResponse:
    return _attached(lines(dataset, side), "application/jsonl", manifests.file_name(dataset, f"{side}.jsonl"))


def download_card(dataset: Dataset) -> StreamingHttpResponse:
    return _attached([manifests.card(dataset)], "text/markdown", "README.md")


def download_manifest(dataset: Dataset) -> StreamingHttpResponse:
    text = manifests.manifest(dataset).model_dump_json(indent=2)
    return _attached([text], "application/json", manifests.file_name(dataset, "manifest.json"))


def _attached(content: Iterable[str], media_type: str, name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    return StreamingHttpResponse(content, content_type=f"{media_type}; charset=utf-8", headers=headers)
