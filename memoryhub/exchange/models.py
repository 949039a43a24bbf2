"""A file that waits to be imported. It is kept here since the worker may be on another machine."""

from django.db import models
from uuid_utils.compat import uuid7

from memoryhub.jobs.models import Job
from memoryhub.spaces.models import Space


class Upload(models.Model):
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
