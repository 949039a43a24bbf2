import django.db.models.deletion
import django.utils.timezone
import uuid_utils.compat
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("service", models.CharField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(default=uuid_utils.compat.uuid7, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("embed", "Embed"),
                            ("build_graph", "Build Graph"),
                            ("collect", "Collect"),
                            ("scan", "Scan"),
                            ("preview", "Preview"),
                            ("scheduled_pruning", "Scheduled Pruning"),
                            ("apply", "Apply"),
                            ("dataset", "Dataset"),
                        ]
                    ),
                ),
                ("arguments", models.JSONField(default=dict)),
                ("actor", models.CharField()),
                (
                    "routine",
                    models.BooleanField(help_text="Upkeep that nobody waits for. One of a kind is queued at a time."),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("queued", "Queued"), ("running", "Running"), ("done", "Done"), ("failed", "Failed")],
                        default="queued",
                    ),
                ),
                ("progress", models.FloatField(default=0)),
                ("result", models.JSONField(null=True)),
                ("error", models.TextField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="When a worker may take it; for a running job, the end of the lease.",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("finished_at", None)), fields=["due_at"], name="job_unfinished"),
                    models.Index(fields=["space", "kind", "created_at"], name="job_by_kind"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("attempts", 0), ("routine", True)),
                        fields=("space", "kind"),
                        name="one_routine_job_waits",
                    )
                ],
            },
        ),
    ]
