"""Evaluators, their scores, and their answers as a judge.

Each model names the app whose migrations made its table, since stored databases and backups go by that label.
"""

from django.db import models
from uuid_utils.compat import uuid7

from memoryhub.core import clock
from memoryhub.ledger.models import Memory
from memoryhub.spaces.models import Space
from memoryhub.training.models import Adapter, Dataset, Row


class Evaluator(models.Model):
    """A model behind an OpenAI-compatible `url`, or an `adapter` that workers run themselves."""

    id = models.UUIDField(primary_key=True, default=uuid7)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    created_at = models.DateTimeField(default=clock.now)
    name = models.CharField()
    model = models.CharField()
    rubric = models.TextField()
    trained_on = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="evaluators")
    adapter = models.OneToOneField(Adapter, models.PROTECT, null=True)

    url = models.CharField(null=True)
    api_key = models.CharField(null=True, serialize=False)  # So not even `dumpdata` has it.
    options = models.JSONField(default=dict, help_text="More fields for each request.")
    revised_at = models.DateTimeField(null=True, help_text="Scores and judgements from before this no longer count.")
    takes_schema = models.BooleanField(default=True, help_text="False once its service refused structured output.")
    timeout_seconds = models.FloatField(default=30)
    calls_a_day = models.PositiveIntegerField(null=True)

    day = models.DateField(null=True)
    calls = models.PositiveIntegerField(default=0, help_text="On `day`.")
    rests_until = models.DateTimeField(null=True, help_text="As its service last asked.")
    error = models.CharField(null=True, help_text="Why the last call failed, if it did.")

    class Meta:
        app_label = "training"
        constraints = [models.UniqueConstraint(fields=["space", "name"], name="evaluator_name_is_unique")]

    @property
    def calls_today(self) -> int:
        return self.calls if self.day == clock.now().date() else 0


class Scoring(models.Model):
    """An evaluator's run over a dataset's test side."""

    id = models.UUIDField(primary_key=True)
    evaluator = models.ForeignKey(Evaluator, models.PROTECT, related_name="scorings")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="scorings")
    at = models.DateTimeField(default=clock.now)
    result = models.JSONField(null=True, help_text="Null while it runs.")

    class Meta:
        app_label = "training"


class ScoredRow(models.Model):
    scoring = models.ForeignKey(Scoring, models.CASCADE, related_name="answers", db_index=False)
    row = models.ForeignKey(Row, models.CASCADE, related_name="+")
    answer = models.BooleanField(null=True)
    reply = models.TextField(null=True, help_text="Its reason, or what came in place of an answer.")

    class Meta:
        app_label = "training"
        constraints = [models.UniqueConstraint(fields=["scoring", "row"], name="a_row_is_answered_once")]


class Judgement(models.Model):
    """What an evaluator said of an experience, as the space's judge. It is not asked twice."""

    evaluator = models.ForeignKey(Evaluator, models.PROTECT, related_name="judgements", db_index=False)
    memory = models.ForeignKey(Memory, models.PROTECT, related_name="judgements")
    at = models.DateTimeField(default=clock.now)
    answer = models.BooleanField()
    rationale = models.TextField(null=True)

    class Meta:
        app_label = "training"
        constraints = [models.UniqueConstraint(fields=["evaluator", "memory"], name="a_memory_is_judged_once")]


class Appointment(models.Model):
    """A record of one setting of the policy's `judge`, so that a person can restore the previous one."""

    space = models.ForeignKey(Space, models.PROTECT)
    evaluator = models.ForeignKey(Evaluator, models.PROTECT, related_name="+")
    mode = models.CharField()
    override = models.BooleanField()
    at = models.DateTimeField(default=clock.now)
    actor = models.CharField()

    class Meta:
        app_label = "training"


class PendingJudgement(models.Model):
    """An experience that the space's judge has yet to answer on."""

    memory = models.OneToOneField(Memory, models.PROTECT, primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    holds = models.BooleanField(help_text="The memory is pending until the answer. Otherwise the judge only shadows.")
    trust = models.CharField(help_text="Of the write.")
    due_at = models.DateTimeField()
    delays = models.PositiveIntegerField(default=0)
    unreadable = models.PositiveIntegerField(default=0, help_text="How many of the delays were for such an answer.")

    class Meta:
        db_table = "review_hearing"
        app_label = "review"
        indexes = [models.Index(fields=["space", "due_at"], name="hearing_due")]
