from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import Field

from memoryhub.api.routing import ADMIN, OPERATOR, READER, Call, Listing, Paged, Router, listing
from memoryhub.api.shapes import Job, Shape
from memoryhub.core.inputs import Input
from memoryhub.judging import actions as judging
from memoryhub.judging import scoring
from memoryhub.judging.actions import EvaluatorPatch, NewEvaluator
from memoryhub.training import queries

router = Router(tags=["Evaluators"])


class ScoringRequest(Input):
    dataset_id: UUID


class Evaluator(Shape):
    """Its key is never shown."""

    id: UUID
    name: str
    url: str | None
    model: str
    rubric: str
    adapter_id: UUID | None
    trained_on: UUID | None = Field(validation_alias="trained_on_id")
    tainted: bool = Field(validation_alias="is_tainted")
    timeout_seconds: float
    calls_a_day: int | None
    calls_today: int
    error: str | None
    score: dict[str, Any] | None
    failed_run: dict[str, Any] | None
    judged: int
    audited: int
    audits_agreed: int


class JudgementFilter(Paged):
    answer: bool | None = None


class Judgement(Shape):
    memory_id: UUID
    at: datetime
    answer: bool
    rationale: str | None


class Adapter(Shape):
    id: UUID
    created_at: datetime
    dataset_id: UUID
    base_model: str
    settings: dict[str, Any]
    comparison: dict[str, Any]
    promoted: bool
    tainted: bool = Field(validation_alias="is_tainted")


def _shown(request: Call, id: UUID) -> Any:
    return queries.scoreboard(request.space).get(pk=id)


@router.post("/evaluators", auth=ADMIN, response={201: Evaluator})
def add_evaluator(request: Call, body: NewEvaluator) -> Any:
    """`url` is the base of an OpenAI-compatible service, usually ending in `/v1`."""
    return _shown(request, judging.add(request.space, body, actor=request.actor).id)


@router.get("/evaluators", auth=READER, response=Listing[Evaluator])
def list_evaluators(request: Call, query: Query[Paged]) -> Any:
    """Each with its latest score."""
    return listing(queries.scoreboard(request.space), query, lambda evaluator: evaluator, by=["created_at", "id"])


@router.get("/evaluators/{uid:id}", auth=READER, response=Evaluator)
def get_evaluator(request: Call, id: UUID) -> Any:
    return _shown(request, queries.get_evaluator(request.space, id).id)


@router.patch("/evaluators/{uid:id}", auth=ADMIN, response=Evaluator)
def update_evaluator(request: Call, id: UUID, body: EvaluatorPatch) -> Any:
    """After a change of `url`, `model`, `rubric`, `options` or `trained_on`, it has to be scored again.

    A key does not follow to another `url`: send `api_key` with it, or null.
    """
    judging.edit(queries.get_evaluator(request.space, id), body, actor=request.actor)
    return _shown(request, id)


@router.delete("/evaluators/{uid:id}", auth=ADMIN, response={204: None})
def remove_evaluator(request: Call, id: UUID) -> None:
    """With its scores and judgements. 409 while it is the space's judge."""
    judging.remove(queries.get_evaluator(request.space, id), actor=request.actor)


@router.get("/evaluators/{uid:id}/judgements", auth=READER, response=Listing[Judgement])
def list_judgements(request: Call, id: UUID, query: Query[JudgementFilter]) -> Any:
    """What it has said as the judge, newest memory first. With `answer=false`, what a shadow would refuse."""
    found = queries.judgements_of(queries.get_evaluator(request.space, id))
    if query.answer is not None:
        found = found.filter(answer=query.answer)
    return listing(found, query, Judgement.model_validate, by=["memory"], descending=True)


@router.post("/evaluators/{uid:id}/score", auth=OPERATOR, response={202: Job})
def score_evaluator(request: Call, id: UUID, body: ScoringRequest) -> Any:
    """On up to 1,000 rows of the test side, less any task that it was trained on."""
    evaluator, dataset = queries.get_evaluator(request.space, id), queries.get_dataset(request.space, body.dataset_id)
    return scoring.request(evaluator, dataset, actor=request.actor)


@router.get("/adapters", auth=READER, response=Listing[Adapter])
def list_adapters(request: Call, query: Query[Paged]) -> Any:
    """What `memoryhub train` has made, newest first."""
    adapters = queries.adapters(request.space)
    return listing(adapters, query, lambda adapter: adapter, by=["created_at", "id"], descending=True)
