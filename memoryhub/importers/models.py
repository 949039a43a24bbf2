from django.db import models
from uuid_utils.compat import uuid7

from memoryhub.jobs.models import Job
from memoryhub.spaces.models import Space


class Upload(models.Model):
    """A file that waits to be imported. It is kept here since the worker may be on another machine."""

    id = models.UUIDField(primary_key=True, default=uuid7)
    space = models.ForeignKey(Space, models.PROTECT)
    name = models.CharField()
    size = models.BigIntegerField()
    options = models.JSONField(default=dict)
    job = models.ForeignKey(
        Job, models.SET_NULL, null=True, related_name="+", help_text="Its latest dry run, and then its import."
    )
    preview = models.JSONField(null=True, help_text="What the dry run found. It quotes the file, so it goes with it.")


class Piece(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    data = models.BinaryField()


class ImportedRows(models.Model):
    """A digest of all the rows of a file that had keys. It tells the same file again from a later one."""

    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    print = models.UUIDField()
    batch_id = models.UUIDField(help_text="The import's. One that changed nothing has no batch under this id.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "print", "batch_id"], name="rows_imported_once")]
