"""Which memories each memory came from.

Each model names the app whose migrations made its table, since stored databases and backups go by that label.
"""

from django.db import models
from django.db.models import Q

from memoryhub.ledger.models import Memory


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
        app_label = "recall"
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
        app_label = "recall"
        indexes = [models.Index(fields=["task", "retrieval_id"], name="served_by_task")]


class WrittenInTask(models.Model):
    """`child` was written with a task's id. Its parents are what a range of that task's searches served."""

    child = models.ForeignKey(Memory, models.PROTECT, related_name="+", db_index=False)
    task = models.UUIDField(help_text="The task's first retrieval.")
    first_retrieval = models.UUIDField()
    last_retrieval = models.UUIDField(help_text="The ids of retrievals rise with time, so the two make a range.")

    class Meta:
        app_label = "recall"
        constraints = [models.UniqueConstraint(fields=["child", "task"], name="written_once_in_a_task")]
        indexes = [models.Index(fields=["task", "last_retrieval"], name="written_by_task")]
