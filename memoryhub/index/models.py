"""Every memory has an entry, and keeps it and its vector until it is erased. Only `active` rows are served."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Func, Q
from django.db.models.lookups import LessThanOrEqual
from django.utils import timezone
from pgvector.django import HalfVectorField, VectorField

from memoryhub.spaces.models import EMBEDDER, EmbedderField, Scope, Space
from memoryhub.spaces.policy import EmbedderSettings

FITS_A_BTREE = 640
"""The most dimensions that a vector can have and still fit in a B-tree entry."""
DIMENSIONS = Func("vector", function="vector_dims", output_field=models.IntegerField())


class Entry(models.Model):
    memory_id = models.UUIDField(primary_key=True)
    scope = models.ForeignKey(Scope, models.PROTECT, db_index=False)  # The index `entry_terms` covers it.
    active = models.BooleanField()
    expires_at = models.DateTimeField(null=True)
    kind = models.CharField()
    key = models.CharField(null=True)
    tags = ArrayField(models.CharField())
    terms = models.JSONField(help_text="How often each term occurs.")
    length = models.PositiveIntegerField()
    labels = ArrayField(models.CharField(), default=list, help_text="What finds it by its tags and key.")

    class Meta:
        indexes = [
            # Every search reads the whole pending list, so it is kept short.
            GinIndex(fields=["scope", "terms"], gin_pending_list_limit=64, name="entry_terms"),
            GinIndex(
                fields=["scope", "labels"], condition=~Q(labels=[]), gin_pending_list_limit=256, name="entry_labels"
            ),
            models.Index(fields=["scope", "key"], condition=Q(key__isnull=False), name="entry_key"),
        ]


class Embedding(models.Model):
    """A memory's vector. It has its own table, so that the entry is not rewritten when the vector arrives."""

    memory_id = models.UUIDField(primary_key=True)
    scope = models.ForeignKey(Scope, models.PROTECT, db_index=False)
    active = models.BooleanField()
    vector = VectorField()
    generation = models.IntegerField(db_default=0, help_text="Only vectors of one generation can be compared.")

    class Meta:
        indexes = [
            models.Index(fields=["scope", "active"], name="embedding_scope"),
            # A copy of the vectors, grouped by scope. In the table, a scope's rows are scattered over many pages.
            models.Index(
                fields=["scope"],
                include=["memory_id", "generation", "vector"],
                condition=Q(LessThanOrEqual(DIMENSIONS, FITS_A_BTREE), active=True),
                name="embedding_together",
            ),
        ]


class Passage(models.Model):
    """A part of a long memory's text, with its vector. There are many, so the vectors have half precision."""

    pk = models.CompositePrimaryKey("memory_id", "start")
    memory_id = models.UUIDField()
    start = models.IntegerField(help_text="An offset into the text, in characters.")
    end = models.IntegerField()
    scope = models.ForeignKey(Scope, models.PROTECT, db_index=False)
    active = models.BooleanField()
    vector = HalfVectorField()
    generation = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["scope", "active"], name="passage_scope")]


class Backlog(models.Model):
    """A memory that waits for a worker to make its vector or its passages, or to put them back in service."""

    memory_id = models.UUIDField(primary_key=True)
    space = models.ForeignKey(Space, models.PROTECT, db_index=False)
    due_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["space", "due_at"], name="backlog_due")]


class Reembedding(models.Model):
    """A change of embedder that is under way. Its id is the generation of the new vectors."""

    id = models.AutoField(primary_key=True)
    space = models.OneToOneField(Space, models.PROTECT)
    stored_embedder = EmbedderField()
    switched = models.BooleanField(default=False, help_text="The new embedder serves, and its vectors are moving in.")
    cursor = models.CharField(null=True, help_text="How far this half of the work has gone through the memories.")
    done = models.IntegerField(default=0)
    total = models.IntegerField()
    error = models.TextField(null=True)
    due_at = models.DateTimeField(default=timezone.now)

    @property
    def embedder(self) -> EmbedderSettings:
        return EMBEDDER.validate_python(self.stored_embedder)

    @property
    def progress(self) -> float:
        """Making the vectors takes nearly all of the time."""
        share = min(self.done / max(self.total, 1), 1)
        return round(0.95 + 0.04 * share if self.switched else 0.95 * share, 4)


class StagedVector(models.Model):
    """A vector from the new embedder, which searches do not see until the space switches to it."""

    memory_id = models.UUIDField(primary_key=True)
    reembedding = models.ForeignKey(Reembedding, models.CASCADE)
    vector = VectorField()


class Reindexing(models.Model):
    """A space whose entries may have the terms of an earlier version, until a worker has gone through them."""

    space = models.OneToOneField(Space, models.CASCADE, primary_key=True)
    cursor = models.CharField(null=True, help_text="How far the work has gone through the memories.")
    done = models.IntegerField(default=0)
    total = models.IntegerField()

    @property
    def progress(self) -> float:
        return round(min(self.done / max(self.total, 1), 0.99), 4)


class StagedPassage(models.Model):
    """Like `StagedVector`, for a passage."""

    pk = models.CompositePrimaryKey("memory_id", "start")
    memory_id = models.UUIDField()
    start = models.IntegerField()
    end = models.IntegerField()
    reembedding = models.ForeignKey(Reembedding, models.CASCADE)
    vector = HalfVectorField()


class Corpus(models.Model):
    """Totals over a scope's active entries. BM25 and the choice of a search plan need them."""

    scope = models.OneToOneField(Scope, models.PROTECT, primary_key=True)
    entries = models.IntegerField()
    length = models.BigIntegerField()
    graph_dimensions = models.PositiveSmallIntegerField(null=True, help_text="Set once it has an HNSW index.")
    passages = models.IntegerField(db_default=0)
    passage_graph_dimensions = models.PositiveSmallIntegerField(null=True, help_text="Set once they have one.")


class TermCount(models.Model):
    """The number of a scope's active entries that have a term, or a label."""

    scope = models.ForeignKey(Scope, models.PROTECT, db_index=False)
    term = models.CharField(db_collation="C")
    entries = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "term"], name="one_count_for_a_term")]
