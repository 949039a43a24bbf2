from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Query

from memoryhub.api.routing import OPERATOR, READER, WRITER, Call, Listing, Paged, Router, listing
from memoryhub.api.shapes import Decision, Job, Reason, Shape
from memoryhub.curation.decisions import settle_flag
from memoryhub.inputs import Input, Text
from memoryhub.jobs.actions import enqueue
from memoryhub.jobs.models import JobKind
from memoryhub.ledger.queries import get_memory
from memoryhub.recall.queries import scored
from memoryhub.review import actions, models
from memoryhub.review.findings import Signal
from memoryhub.review.models import FlagStatus
from memoryhub.review.queries import get_flag

router = Router(tags=["Flags"])


class FlagFilter(Paged):
    status: FlagStatus | None = None
    signal: Signal | None = None


class FlagReport(Input):
    memory_id: UUID
    reason: Text


class Flag(Shape):
    id: UUID
    memory_id: UUID
    other_id: UUID | None
    signal: Signal
    score: float
    evidence: str
    spans: list[tuple[str, int, int]]
    status: FlagStatus
    created_at: datetime


@router.get("/flags", auth=READER, response=Listing[Flag])
def list_flags(request: Call, query: Query[FlagFilter]) -> Any:
    """Highest score first."""
    wanted = query.model_dump(include={"status", "signal"}, exclude_none=True)
    flags = models.Flag.objects.filter(space=request.space, **wanted)
    return listing(flags, query, Flag.model_validate, by=["score", "id"], descending=True)


@router.post("/flags", auth=WRITER, response={201: Flag})
def report_memory(request: Call, body: FlagReport) -> Any:
    return actions.report(get_memory(scored(request.space), body.memory_id), body.reason, actor=request.actor)


@router.post("/flags/{uid:id}/confirm", auth=OPERATOR, response=Decision)
def confirm_flag(request: Call, id: UUID, body: Reason = Reason()) -> Any:
    """Revokes the memory in doubt."""
    flag = get_flag(request.space, id)
    return settle_flag(request.space, flag, FlagStatus.CONFIRMED, actor=request.actor, reason=body.reason)


@router.post("/flags/{uid:id}/dismiss", auth=OPERATOR, response=Decision)
def dismiss_flag(request: Call, id: UUID, body: Reason = Reason()) -> Any:
    """Changes no memory. To release one that is held, approve it."""
    flag = get_flag(request.space, id)
    return settle_flag(request.space, flag, FlagStatus.DISMISSED, actor=request.actor, reason=body.reason)


@router.post("/scans", auth=OPERATOR, response={202: Job})
def scan(request: Call, body: Input = Input()) -> Any:
    """Brings scores, flags and examples up to date now."""
    return enqueue(request.space, JobKind.SCAN, actor=request.actor)
