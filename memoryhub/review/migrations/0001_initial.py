import django.db.models.deletion
import uuid_utils.compat
from django.db import migrations, models

import memoryhub.core.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Flag",
            fields=[
                ("id", models.UUIDField(default=uuid_utils.compat.uuid7, primary_key=True, serialize=False)),
                (
                    "signal",
                    models.CharField(
                        choices=[
                            ("injection", "Injection"),
                            ("trust_conflict", "Trust Conflict"),
                            ("reported", "Reported"),
                        ]
                    ),
                ),
                ("score", models.FloatField()),
                ("evidence", models.TextField()),
                ("spans", models.JSONField(default=list, help_text="What fired, as [field, start, end].")),
                ("created_at", models.DateTimeField(default=memoryhub.core.clock.now)),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "Open"), ("confirmed", "Confirmed"), ("dismissed", "Dismissed")],
                        default="open",
                    ),
                ),
                (
                    "reopened_from",
                    models.CharField(
                        choices=[("open", "Open"), ("confirmed", "Confirmed"), ("dismissed", "Dismissed")], null=True
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="flags", to="ledger.memory"
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="ledger.memory"
                    ),
                ),
                (
                    "reopened_in",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="ledger.batch"
                    ),
                ),
                (
                    "settled_in",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="settled_flags",
                        to="ledger.batch",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["space", "status", "score", "id"], name="flag_queue")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("signal", "reported"), _negated=True),
                        fields=("memory", "signal", "other"),
                        name="a_doubt_is_raised_once",
                        nulls_distinct=False,
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("settled_in", None), ("status", "open")),
                            models.Q(("settled_in__isnull", False), ("status__in", ["confirmed", "dismissed"])),
                            _connector="OR",
                        ),
                        name="a_batch_settles_a_flag",
                    ),
                ],
            },
        ),
    ]
