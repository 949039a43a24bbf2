from django.db import models
from django.db.models import Case, Q, Value, When
from django.db.models.functions import Coalesce

from memoryhub import clock
from memoryhub.ledger.models import Memory
from memoryhub.spaces.models import Space


class LabelSource(models.TextChoices):
    HUMAN = "human"
    OUTCOME = "outcome"
    MODEL = "model"


class Side(models.TextChoices):
    TRAIN = "train"
    TEST = "test"


class Example(models.Model):
    """Comes from an experience, or from an outcome that carried an execution."""

    id = models.UUIDField(primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    memory = models.OneToOneField(Memory, models.PROTECT, null=True)
    retrieval_id = models.UUIDField(null=True, unique=True)
    task = models.TextField()
    execution = models.TextField()
    task_print = models.CharField(help_text="Equal for tasks that differ only in case and white space.")
    created_at = models.DateTimeField()

    suspect = models.BooleanField(null=True, help_text="Whether an outcome's text looks poisoned, once screened.")

    outcome_label = models.BooleanField(null=True)
    human_label = models.BooleanField(null=True)
    rationale = models.TextField(null=True)
    labelled_by = models.CharField(null=True)
    labelled_at = models.DateTimeField(null=True)
    label = models.GeneratedField(
        expression=Coalesce("human_label", "outcome_label"),
        output_field=models.BooleanField(null=True),
        db_persist=True,
    )
    label_source = models.GeneratedField(
        expression=Case(
            When(human_label__isnull=False, then=Value(LabelSource.HUMAN)),
            When(outcome_label__isnull=False, then=Value(LabelSource.OUTCOME)),
        ),
        output_field=models.CharField(null=True),
        db_persist=True,
    )

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(memory=None) | Q(retrieval_id=None), name="example_has_one_origin")
        ]
        indexes = [
            models.Index(fields=["space", "created_at", "id"], name="example_by_time"),
            models.Index(fields=["space"], condition=Q(memory=None, suspect=None), name="example_unscreened"),
            models.Index(fields=["space", "task_print"], name="example_by_task"),
        ]


class Dataset(models.Model):
    id = models.UUIDField(primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    version = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=clock.now)
    actor = models.CharField()
    recipe = models.JSONField()
    counts = models.JSONField()
    labels = models.JSONField(help_text="For each side, the numbers of yes and no.")
    excluded = models.JSONField()
    sha256 = models.JSONField()
    withdrawn = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "version"], name="dataset_version_is_unique")]


class Row(models.Model):
    """A line of a dataset's file, frozen. In the database, so that every machine and every backup has it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="rows", db_index=False)
    side = models.CharField(choices=Side)
    example_id = models.UUIDField()
    memory = models.ForeignKey(Memory, models.PROTECT, null=True, related_name="dataset_rows")
    line = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["dataset", "side", "id"], name="row_in_order")]
