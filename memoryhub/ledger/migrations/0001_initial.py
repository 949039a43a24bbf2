import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.core.serializers.json
import django.db.models.deletion
import django.db.models.functions.comparison
import uuid_utils.compat
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("source", models.CharField(null=True)),
                ("reason", models.TextField(null=True)),
                (
                    "trust",
                    models.CharField(
                        choices=[("untrusted", "Untrusted"), ("standard", "Standard"), ("trusted", "Trusted")]
                    ),
                ),
                ("observed_at", models.DateTimeField()),
                (
                    "derived_from",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), default=list, size=None),
                ),
                ("retrieval_id", models.UUIDField(null=True)),
                ("task_id", models.CharField(null=True)),
                ("id", models.UUIDField(default=uuid_utils.compat.uuid7, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField()),
                ("kind", models.CharField(choices=[("fact", "Fact"), ("experience", "Experience"), ("note", "Note")])),
                ("key", models.CharField(null=True)),
                ("value", models.TextField(null=True)),
                ("text", models.TextField()),
                ("execution", models.TextField(null=True)),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), default=list, size=None),
                ),
                ("metadata", models.JSONField(default=dict)),
                ("text_print", models.UUIDField(help_text="Equal for writes of the same text.", null=True)),
                ("value_print", models.UUIDField(help_text="Equal for writes of the same value.", null=True)),
                ("sightings", models.PositiveIntegerField(default=1)),
                ("verdict", models.BooleanField(help_text="The latest.", null=True)),
                ("last_observed_at", models.DateTimeField(help_text="By a sighting as trusted as the memory.")),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("pending", "Pending"),
                            ("quarantined", "Quarantined"),
                            ("revoked", "Revoked"),
                            ("pruned", "Pruned"),
                            ("erased", "Erased"),
                        ]
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("superseded", "Superseded"),
                            ("falsified", "Falsified"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("retracted", "Retracted"),
                            ("operator", "Operator"),
                            ("periodic", "Periodic"),
                            ("history", "History"),
                            ("credit", "Credit"),
                            ("decay", "Decay"),
                            ("capacity", "Capacity"),
                        ],
                        null=True,
                    ),
                ),
                ("pinned", models.BooleanField(default=False)),
                ("ruled", models.BooleanField(default=False, help_text="A ruling put it in this state.")),
                (
                    "decided_in",
                    models.UUIDField(help_text="The batch that set this standing. An undo puts back the one before."),
                ),
                ("changed_at", models.DateTimeField()),
                ("active_since", models.DateTimeField(help_text="When it last became active.", null=True)),
                (
                    "original",
                    models.ForeignKey(
                        db_index=False,
                        help_text="The first in its line of edits.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.memory",
                    ),
                ),
                (
                    "scope",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.scope"),
                ),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
                (
                    "superseded_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.memory",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.UUIDField(default=uuid_utils.compat.uuid7, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
                ("verb", models.CharField()),
                ("reason", models.TextField(null=True)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
                (
                    "undoes",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="undos", to="ledger.batch"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tenure",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="ledger.memory",
                    ),
                ),
                ("id", models.UUIDField(default=uuid_utils.compat.uuid7)),
                (
                    "since",
                    models.DateTimeField(
                        help_text="The memory's `active_since`. Null once it has been falsified.", null=True
                    ),
                ),
                (
                    "trust",
                    models.CharField(
                        choices=[("untrusted", "Untrusted"), ("standard", "Standard"), ("trusted", "Trusted")]
                    ),
                ),
                ("supports", models.PositiveIntegerField(default=0)),
                ("conflicts", models.PositiveIntegerField(default=0)),
                ("run", models.PositiveIntegerField(default=0)),
                (
                    "challengers",
                    models.JSONField(default=list, help_text="[id, sightings] since the last support, latest last."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
                ("cause", models.CharField()),
                ("reason", models.TextField(null=True)),
                (
                    "before",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("pending", "Pending"),
                            ("quarantined", "Quarantined"),
                            ("revoked", "Revoked"),
                            ("pruned", "Pruned"),
                            ("erased", "Erased"),
                        ],
                        null=True,
                    ),
                ),
                (
                    "after",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("pending", "Pending"),
                            ("quarantined", "Quarantined"),
                            ("revoked", "Revoked"),
                            ("pruned", "Pruned"),
                            ("erased", "Erased"),
                        ]
                    ),
                ),
                (
                    "was",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                        help_text="The standing before. Null at creation.",
                        null=True,
                    ),
                ),
                ("decided_in", models.UUIDField(help_text="The memory's `decided_in` after this event.")),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="events", to="ledger.batch"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="ledger.memory",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
                ("tenure", models.UUIDField()),
                ("supports", models.BooleanField()),
                ("task", models.UUIDField(help_text="For an outcome, the first retrieval of its task.", null=True)),
                (
                    "challenger",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="challenges",
                        to="ledger.memory",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="observations",
                        to="ledger.memory",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.CharField(null=True)),
                ("reason", models.TextField(null=True)),
                (
                    "trust",
                    models.CharField(
                        choices=[("untrusted", "Untrusted"), ("standard", "Standard"), ("trusted", "Trusted")]
                    ),
                ),
                ("observed_at", models.DateTimeField()),
                (
                    "derived_from",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), default=list, size=None),
                ),
                ("retrieval_id", models.UUIDField(null=True)),
                ("task_id", models.CharField(null=True)),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
                ("result", models.CharField()),
                ("verdict", models.BooleanField(null=True)),
                ("idempotency_key", models.CharField(null=True)),
                (
                    "variation",
                    models.JSONField(help_text="What a repeat said that the stored memory does not.", null=True),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sighting_set",
                        to="ledger.memory",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(
                condition=models.Q(("verb", "write"), _negated=True),
                fields=["space", "at", "id"],
                name="batch_curation",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["space", "created_at", "id"], name="memory_by_time"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["space", "state", "created_at", "id"], name="memory_by_state"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["scope", "created_at", "id"], name="memory_by_scope"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("key__isnull", False)),
                fields=["key", "scope", "active_since"],
                name="memory_by_key",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("value_print__isnull", False)), fields=["value_print"], name="memory_by_value"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("original__isnull", False)), fields=["original"], name="memory_edits"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("superseded_by__isnull", False)), fields=["superseded_by"], name="memory_replaced"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False), ("state", "active")),
                fields=["expires_at"],
                name="memory_expiring",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key__isnull", False), ("state", "active")),
                fields=("scope", "key"),
                name="one_holder_of_a_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("cause__in", ["superseded", "falsified", "rejected", "expired", "retracted", "operator"]),
                        ("cause__isnull", False),
                        ("state", "revoked"),
                    ),
                    models.Q(
                        ("cause__in", ["periodic", "history", "credit", "decay", "capacity"]),
                        ("cause__isnull", False),
                        ("state", "pruned"),
                    ),
                    models.Q(("cause", None), ("state__in", ["active", "pending", "quarantined", "erased"])),
                    _connector="OR",
                ),
                name="cause_fits_state",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                django.db.models.functions.comparison.Coalesce("original", "id"),
                condition=models.Q(("key", None), ("state", "active")),
                name="one_active_edit",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(fields=("text_print", "space"), name="a_text_is_stored_once"),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(("value", None), ("key__isnull", False), _connector="OR"), name="value_needs_a_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("kind__in", ["fact", "experience", "note"]), ("trust__in", ["untrusted", "standard", "trusted"])
                ),
                name="known_kind_and_trust",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state", "active"), _negated=True),
                    models.Q(("active_since__isnull", False), ("superseded_by", None)),
                    _connector="OR",
                ),
                name="active_is_not_superseded",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["memory", "id"], name="event_by_memory"),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(fields=["memory", "id"], name="observation_by_memory"),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("task__isnull", False)), fields=["task"], name="observation_by_task"
            ),
        ),
        migrations.AddIndex(
            model_name="sighting",
            index=models.Index(fields=["memory", "id"], name="sighting_by_memory"),
        ),
        migrations.AddIndex(
            model_name="sighting",
            index=models.Index(fields=["space", "at"], name="sighting_by_time"),
        ),
        migrations.AddIndex(
            model_name="sighting",
            index=models.Index(
                condition=models.Q(("result", "blocked")), fields=["space", "at"], name="sighting_blocked"
            ),
        ),
        migrations.AddIndex(
            model_name="sighting",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("derived_from", []), _negated=True),
                fields=["derived_from"],
                name="sighting_parents",
            ),
        ),
        migrations.AddConstraint(
            model_name="sighting",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("space", "idempotency_key"),
                name="written_once",
            ),
        ),
    ]
