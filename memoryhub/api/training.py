from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import StrictBool

from memoryhub.api.document import file_answer
from memoryhub.api.routing import OPERATOR, READER, Call, Listing, Paged, Router, listing
from memoryhub.api.shapes import Job, Shape
from memoryhub.core.inputs import Input, Prose
from memoryhub.training import datasets, labelling, models, queries, recipes
from memoryhub.training.dataset_files import Manifest, download, download_card, manifest
from memoryhub.training.duplicate_examples import distinct_examples
from memoryhub.training.models import LabelSource, Side
from memoryhub.training.recipes import Recipe

router = Router(tags=["Training data"])


class ExampleFilter(Paged):
    labelled: bool | None = None


class Label(Input):
    label: StrictBool
    rationale: Prose | None = None


class Example(Shape):
    id: UUID
    memory_id: UUID | None
    task: str
    execution: str
    label: bool | None
    label_source: LabelSource | None
    rationale: str | None


class DatasetPreview(Shape):
    counts: dict[Side, int]
    labels: dict[Side, dict[str, int]]
    excluded: dict[str, int]
    warnings: list[str]


@router.get("/examples", auth=READER, response=Listing[Example])
def list_examples(request: Call, query: Query[ExampleFilter]) -> Any:
    """Oldest first. `labelled` counts a label from any source."""
    found = distinct_examples(request.space)
    if query.labelled is not None:
        found = found.filter(label__isnull=not query.labelled)
    return listing(found, query, Example.model_validate, by=["created_at", "id"])


@router.post("/examples/{uid:id}/label", auth=OPERATOR, response=Example)
def label_example(request: Call, id: UUID, body: Label) -> Any:
    """Whether the execution is right, which is not whether the memory is still current.

    A `rationale` that is left out stays as it is, and null clears it.
    """
    rationale = (body.rationale or "") if "rationale" in body.model_fields_set else None
    return labelling.label(request.space, id, body.label, rationale=rationale, actor=request.actor)


@router.post("/datasets", auth=OPERATOR, response={202: Job})
def build_dataset(request: Call, body: Recipe) -> Any:
    """The job's result has `dataset_id`."""
    return datasets.request(request.space, body, actor=request.actor)


@router.post("/datasets/preview", auth=OPERATOR, response=DatasetPreview)
def preview_dataset(request: Call, body: Recipe) -> Any:
    """What building it now would take in and leave out."""
    datasets.bring_up_to_date(request.space)
    return recipes.preview(request.space, body)


@router.get("/datasets", auth=READER, response=Listing[Manifest])
def list_datasets(request: Call, query: Query[Paged]) -> Any:
    return listing(models.Dataset.objects.filter(space=request.space), query, manifest, by=["version"], descending=True)


@router.get("/datasets/{uid:id}", auth=READER, response=Manifest)
def get_dataset(request: Call, id: UUID) -> Manifest:
    return manifest(queries.get_dataset(request.space, id))


@router.get("/datasets/{uid:id}/train.jsonl", auth=OPERATOR, openapi_extra=file_answer("application/jsonl"))
def download_train_side(request: Call, id: UUID) -> Any:
    """409 once the dataset is withdrawn."""
    return download(queries.get_dataset(request.space, id), Side.TRAIN)


@router.get("/datasets/{uid:id}/test.jsonl", auth=OPERATOR, openapi_extra=file_answer("application/jsonl"))
def download_test_side(request: Call, id: UUID) -> Any:
    """409 once the dataset is withdrawn."""
    return download(queries.get_dataset(request.space, id), Side.TEST)


@router.get("/datasets/{uid:id}/README.md", auth=OPERATOR, openapi_extra=file_answer("text/markdown"))
def download_dataset_card(request: Call, id: UUID) -> Any:
    return download_card(queries.get_dataset(request.space, id))
