"""A dataset's files, as both the API and the dashboard send them."""

from collections.abc import Iterator

from django.http import StreamingHttpResponse

from memoryhub.core import sql
from memoryhub.core.downloads import download_response
from memoryhub.core.errors import Conflict
from memoryhub.training import manifests
from memoryhub.training.models import Dataset

CHUNK = 200


def lines(dataset: Dataset, side: str) -> Iterator[str]:
    if dataset.withdrawn:
        raise Conflict("This dataset has been withdrawn.")
    return dataset.rows.filter(side=side).exclude(line="").order_by("id").values_list("line", flat=True).iterator(CHUNK)


def download(dataset: Dataset, side: str) -> StreamingHttpResponse:
    return download_response(
        _at_once(lines(dataset, side)), "application/jsonl", manifests.file_name(dataset, f"{side}.jsonl")
    )


def _at_once(rows: Iterator[str]) -> Iterator[str]:
    """Stream the rows inside a transaction. Outside one, PostgreSQL would copy them all before it sent the first."""
    with sql.snapshot():
        yield from rows


def download_card(dataset: Dataset) -> StreamingHttpResponse:
    return download_response([manifests.card(dataset)], "text/markdown", "README.md")


def download_manifest(dataset: Dataset) -> StreamingHttpResponse:
    text = manifests.manifest(dataset).model_dump_json(indent=2)
    return download_response([text], "application/json", manifests.file_name(dataset, "manifest.json"))
