"""Adding, editing and removing evaluators."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated
from uuid import UUID

from django.db import IntegrityError, transaction
from pydantic import Field

from memoryhub.core import clock
from memoryhub.core.errors import Conflict, Invalid
from memoryhub.core.inputs import Input, Metadata, Name
from memoryhub.judging import prompts
from memoryhub.judging.models import Appointment, Evaluator
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ApiSecret, PositiveCount, WebAddress
from memoryhub.training.models import Dataset

_AFFECT_THE_SCORE = {"url", "model", "rubric", "options", "trained_on_id"}


class Settings(Input):
    api_key: ApiSecret | None = None
    timeout_seconds: Annotated[float, Field(strict=True, gt=0, le=600)] = 30
    calls_a_day: PositiveCount = 5000
    rubric: prompts.Rubric = prompts.RUBRIC
    options: Metadata = {}
    """More fields for each request, such as `temperature`."""
    trained_on: UUID | None = None
    """The dataset that it was tuned on elsewhere, so that it is never scored on those tasks."""


class NewEvaluator(Settings):
    name: Name
    url: WebAddress
    model: Name


class EvaluatorPatch(Settings):
    """A field that is left out stays as it is."""

    name: Name | None = None
    url: WebAddress | None = None
    model: Name | None = None


def add(space: Space, new: NewEvaluator) -> Evaluator:
    _require_dataset(space, new.trained_on)
    with _refusing_a_taken_name():
        fields = new.model_dump(exclude={"trained_on"})
        return Evaluator.objects.create(space=space, trained_on_id=new.trained_on, **fields)


@transaction.atomic
def edit(evaluator: Evaluator, asked: EvaluatorPatch) -> bool:
    """Returns whether it may now answer differently, so that its scores and judgements no longer count."""
    evaluator.refresh_from_db(from_queryset=Evaluator.objects.select_for_update(no_key=True))
    _require_dataset(evaluator.space, asked.trained_on)
    given = asked.model_dump(exclude_unset=True)
    if "trained_on" in given:
        given["trained_on_id"] = given.pop("trained_on")
    changes = {name: value for name, value in given.items() if value != getattr(evaluator, name)}
    for name in ("name", "url", "model"):
        if name in changes and changes[name] is None:
            raise Invalid("cannot be empty", field=name)
    if (revised := _AFFECT_THE_SCORE & changes.keys()) and evaluator.adapter_id:
        raise Invalid("cannot be changed for an evaluator that was tuned here", field=min(revised).removesuffix("_id"))
    if "url" in changes and evaluator.api_key and "api_key" not in given:
        raise Invalid("does not follow to another URL: give it again, or remove it", field="api_key")
    if revised:
        changes |= {"revised_at": clock.now(), "takes_schema": True}
    if revised or "api_key" in changes:
        changes["error"] = None
    with _refusing_a_taken_name():
        Evaluator.objects.filter(pk=evaluator.pk).update(**changes, rests_until=None)
    evaluator.refresh_from_db()
    return bool(revised)


@transaction.atomic
def remove(evaluator: Evaluator) -> None:
    """Delete it with its scores and judgements. Its past decisions and labels stand, and its adapter is kept."""
    Evaluator.objects.select_for_update().filter(pk=evaluator.pk).exists()  # Waits for an answer that is being stored.
    Appointment.objects.filter(evaluator=evaluator).delete()
    evaluator.scorings.all().delete()
    evaluator.judgements.all().delete()
    evaluator.delete()


def _require_dataset(space: Space, id: UUID | None) -> None:
    if id and not Dataset.objects.filter(space=space, pk=id).exists():
        raise Invalid("is not a dataset of this space", field="trained_on")


@contextmanager
def _refusing_a_taken_name() -> Iterator[None]:
    try:
        with transaction.atomic():
            yield
    except IntegrityError:
        raise Conflict("is taken by another evaluator of this space", field="name") from None
