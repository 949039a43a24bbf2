from datetime import datetime
from decimal import Decimal
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Q, Value
from django.db.models.functions import Cast, Coalesce, NullIf

from memoryhub.accounts.actors import Trust
from memoryhub.ledger.models import Memory
from memoryhub.recall import estimates
from memoryhub.spaces.models import Scope, Space


def _utility_sum() -> "models.DecimalField[Any, Decimal]":
    """Decimal, so that replacing an outcome leaves no residue and a rule's boundary is exact."""
    return models.DecimalField(max_digits=28, decimal_places=15, default=0)


class Retrieval(models.Model):
    """No constraint ties the log to its space and scopes, or each search would lock their rows."""

    id = models.UUIDField(primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False, db_constraint=False)
    at = models.DateTimeField()
    actor = models.CharField()
    query = models.TextField(null=True)
    scopes = ArrayField(models.CharField())
    options = models.JSONField(null=True, help_text="Those of `k`, `mode` and the filters that were not the default.")
    task_id = models.CharField(null=True)
    served = ArrayField(models.UUIDField())
    scores = ArrayField(models.FloatField(), help_text="Empty if another store answered.")
    cosines = ArrayField(models.FloatField(null=True), default=list)
    trial_id = models.UUIDField(null=True)
    withheld = models.BooleanField(default=False, help_text="It went without the memories on trial.")

    class Meta:
        indexes = [
            models.Index(fields=["space", "at", "id"], name="retrieval_by_time"),
            models.Index(
                fields=["space", "task_id", "at", "id"], condition=Q(task_id__isnull=False), name="retrieval_in_task"
            ),
            models.Index(fields=["trial_id"], condition=Q(trial_id__isnull=False), name="retrieval_by_trial"),
            GinIndex(fields=["served"], name="retrieval_by_memory"),
        ]

    @property
    def utility(self) -> float | None:
        return self.outcome.utility if hasattr(self, "outcome") else None


class ScopeRetrieval(models.Model):
    """A retrieval's place in the log of each scope that it searched."""

    scope = models.ForeignKey(Scope, models.PROTECT, db_index=False, db_constraint=False)
    retrieval = models.ForeignKey(Retrieval, models.CASCADE, related_name="places")
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["scope", "at", "retrieval"], name="scope_log")]


class Outcome(models.Model):
    """A report for a task is stored on each retrieval that it covers, and its input and execution on the first."""

    GOOD_FROM = 0.5

    retrieval = models.OneToOneField(Retrieval, models.CASCADE, primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    at = models.DateTimeField()
    actor = models.CharField()
    trust = models.CharField(choices=Trust)
    utility = models.FloatField()
    used = ArrayField(models.UUIDField(), null=True)
    input = models.TextField(null=True, help_text="The task as it was put to the agent.")
    execution = models.TextField(null=True)
    turn = models.PositiveIntegerField(null=True, help_text="The turn of its task whose report covered it, if any.")

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(utility__range=(0, 1)), name="utility_is_a_fraction")]
        indexes = [models.Index(fields=["space", "at"], name="outcome_by_time")]


class Descent(models.TextChoices):
    DERIVED = "derived"
    USED = "used"
    SERVED = "served"


class Link(models.Model):
    """A sighting of `child` named `parent`, or followed a retrieval of it. Links outlive the log."""

    parent = models.ForeignKey(Memory, models.PROTECT, related_name="child_links", db_index=False)
    child = models.ForeignKey(Memory, models.PROTECT, related_name="parent_links")
    how = models.CharField(choices=Descent, help_text="While the log has the retrieval, its outcome has the last word.")
    retrieval_id = models.UUIDField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["parent", "child", "retrieval_id"], nulls_distinct=False, name="linked_once"
            )
        ]
        indexes = [
            models.Index(fields=["retrieval_id"], condition=Q(retrieval_id__isnull=False), name="link_by_retrieval")
        ]


class ServedInTask(models.Model):
    """A search of a task served `parent`. It is stored once, however many writes and examples follow the search."""

    parent = models.ForeignKey(Memory, models.PROTECT, related_name="+")
    task = models.UUIDField(help_text="The task's first retrieval.")
    retrieval_id = models.UUIDField(db_index=True)
    how = models.CharField(choices=Descent, help_text="While the log has the retrieval, its outcome has the last word.")

    class Meta:
        indexes = [models.Index(fields=["task", "retrieval_id"], name="served_by_task")]


class WrittenInTask(models.Model):
    """`child` was written with a task's id. Its parents are what a range of that task's searches served."""

    child = models.ForeignKey(Memory, models.PROTECT, related_name="+", db_index=False)
    task = models.UUIDField(help_text="The task's first retrieval.")
    first_retrieval = models.UUIDField()
    last_retrieval = models.UUIDField(help_text="The ids of retrievals rise with time, so the two make a range.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["child", "task"], name="written_once_in_a_task")]
        indexes = [models.Index(fields=["task", "last_retrieval"], name="written_by_task")]


class Delta(models.Model):
    """What the log adds to the counters, until a worker folds it in. Searches thus never update a shared row."""

    space_id = models.IntegerField()
    at = models.DateTimeField(help_text="Of the retrieval.")
    memory_ids = ArrayField(models.UUIDField(), null=True, help_text="Null for the outcome of a task as a whole.")
    retrievals = models.SmallIntegerField(default=0)
    outcomes = models.SmallIntegerField(default=0)
    utility_sum = _utility_sum()


class Tally(models.Model):
    """An hour of a space's log. A task's outcome counts once."""

    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    hour = models.DateTimeField()
    retrievals = models.IntegerField()
    outcomes = models.IntegerField()
    utility_sum = _utility_sum()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "hour"], name="one_tally_an_hour")]


class Score(models.Model):
    """The `fresh_` fields count only what followed `fresh_since`, and hold while that is `active_since`."""

    memory = models.OneToOneField(Memory, models.PROTECT, primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    retrievals = models.IntegerField(default=0)
    last_served_at = models.DateTimeField(null=True)
    outcomes = models.IntegerField(default=0)
    utility_sum = _utility_sum()
    # -1 without outcomes, since keyset paging cannot step over a NULL.
    utility_order = models.GeneratedField(
        expression=Coalesce(Cast(F("utility_sum") / NullIf("outcomes", Value(0)), models.FloatField()), Value(-1.0)),
        output_field=models.FloatField(),
        db_persist=True,
    )

    fresh_since = models.DateTimeField(null=True)
    fresh_retrievals = models.IntegerField(default=0)
    fresh_outcomes = models.IntegerField(default=0)
    fresh_utility_sum = _utility_sum()
    fresh_gain = models.FloatField(default=0, help_text="The strength left from retrievals, at `folded_at`.")
    folded_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["space", "retrievals", "memory"], name="score_by_retrievals"),
            models.Index(fields=["space", "utility_order", "memory"], name="score_by_utility"),
        ]

    @property
    def utility(self) -> float | None:
        return float(self.utility_sum / self.outcomes) if self.outcomes else None

    @property
    def utility_interval(self) -> tuple[float, float] | None:
        return estimates.wilson(float(self.utility_sum), self.outcomes) if self.outcomes else None

    def strength(self, now: datetime) -> float:
        """Starts at 1 when the memory becomes active, gains 1 with each retrieval, and decays."""
        since = self.memory.active_since
        if since is None:
            return 0
        gained = self.folded_at is not None and self.fresh_since == since
        gain = self.fresh_gain * estimates.decay(now - self.folded_at) if gained and self.folded_at else 0
        return estimates.decay(now - since) + gain


class Credit(models.Model):
    """As of the last scan or pruning, from the outcomes after `since`. It holds while that is `active_since`."""

    memory = models.OneToOneField(Memory, models.PROTECT, primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT)
    since = models.DateTimeField()
    outcomes = models.IntegerField()
    estimate = models.FloatField(null=True, help_text="Null if it has no companion, or cannot be told from one.")
    margin = models.FloatField()
    inseparable = models.IntegerField(help_text="How many others were in exactly the same tasks.")

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.estimate is None else (self.estimate - self.margin, self.estimate + self.margin)


class FoldedTasks(models.Model):
    """What is left of the tasks that were served the same, once the log has let them go."""

    id = models.UUIDField(primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT)
    counted = ArrayField(models.UUIDField())
    served = ArrayField(models.UUIDField())
    since = models.DateTimeField(help_text="Stands in for their times: each is on the same side of any `active_since`.")
    tasks = models.IntegerField()
    utility_sum = models.FloatField()
    utility_squares = models.FloatField()


class Withheld(models.Model):
    """A memory that the running trial keeps from half of the tasks."""

    memory = models.OneToOneField(Memory, models.PROTECT, primary_key=True)
    trial_id = models.UUIDField(db_index=True)
    changed_at = models.DateTimeField(help_text="The memory's, when it was previewed.")


class Following(models.Model):
    """How closely a space's agent follows the experiences that it is served, as of the last scan."""

    space = models.OneToOneField(Space, models.PROTECT, primary_key=True)
    at = models.DateTimeField()
    points = models.JSONField(help_text="[similarity of tasks, similarity of executions, memory id]")
    correlation = models.FloatField(null=True)


class LogEdge(models.Model):
    """A scope's log is whole after this time. Before it, retention has left gaps."""

    scope = models.OneToOneField(Scope, models.PROTECT, primary_key=True)
    whole_after = models.DateTimeField()
