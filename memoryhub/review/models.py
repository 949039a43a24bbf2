from django.db import models
from django.db.models import Q
from uuid_utils.compat import uuid7

from memoryhub.core import clock
from memoryhub.ledger.models import Batch, Memory
from memoryhub.review.detectors.requested import REPORTED
from memoryhub.spaces.models import Space


class FlagStatus(models.TextChoices):
    OPEN = "open"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"


class Flag(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid7)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    memory = models.ForeignKey(Memory, models.PROTECT, related_name="flags")
    other = models.ForeignKey(Memory, models.PROTECT, null=True, related_name="+")
    signal = models.CharField()
    score = models.FloatField()
    evidence = models.TextField()
    spans = models.JSONField(default=list, help_text="What fired, as [field, start, end].")
    other_spans = models.JSONField(default=list, db_default=[], help_text="The same, in the other memory.")
    strong = models.BooleanField(default=False, db_default=False, help_text="The detector was sure.")
    checked = models.BooleanField(default=False, db_default=False, help_text="False if it is from release 0.1.0.")
    created_at = models.DateTimeField(default=clock.now)
    status = models.CharField(choices=FlagStatus, default=FlagStatus.OPEN)
    settled_in = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="settled_flags")
    reopened_in = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="+")
    reopened_from = models.CharField(choices=FlagStatus, null=True)

    class Meta:
        constraints = [
            # This stops a detector from raising a dismissed flag again. Each report is new evidence, so it is exempt.
            models.UniqueConstraint(
                fields=["memory", "signal", "other"],
                condition=~Q(signal=REPORTED),
                nulls_distinct=False,
                name="a_doubt_is_raised_once",
            ),
            models.CheckConstraint(
                condition=Q(status=FlagStatus.OPEN, settled_in=None)
                | Q(status__in=[FlagStatus.CONFIRMED, FlagStatus.DISMISSED], settled_in__isnull=False),
                name="a_batch_settles_a_flag",
            ),
        ]
        indexes = [
            models.Index(fields=["space", "status", "score", "id"], name="flag_queue"),
            models.Index(
                fields=["space", "signal", "-score", "memory"],
                condition=Q(status=FlagStatus.OPEN),
                name="flag_open_by_signal",
            ),
        ]


class Detector(models.Model):
    """How far a signal's detector has got in a space, and whether it is working. `scanning.py` keeps it."""

    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    signal = models.CharField()
    last_event_id = models.BigIntegerField(default=0, help_text="It has seen every change up to this one.")
    missed = models.JSONField(default=list, help_text="Except for these stretches of events, as [after, until].")
    failed_at = models.DateTimeField(null=True, help_text="Cleared once it has made up for all that it missed.")
    error = models.CharField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "signal"], name="one_detector_for_a_signal")]
