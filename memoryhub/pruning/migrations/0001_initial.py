import django.db.models.deletion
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
            name="Pruning",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=memoryhub.core.clock.now)),
                ("actor", models.CharField()),
                ("scheduled", models.BooleanField()),
                ("rules", models.JSONField()),
                ("kinds", models.JSONField()),
                ("count", models.PositiveIntegerField()),
                ("summary", models.JSONField(help_text="A `previews.Summary`.")),
                ("applied_at", models.DateTimeField(help_text="Set when it ends.", null=True)),
                ("trial_started_at", models.DateTimeField(null=True)),
                ("trial_ended_at", models.DateTimeField(null=True)),
                (
                    "trial_halves",
                    models.JSONField(help_text="With and without, frozen when the trial ends.", null=True),
                ),
                (
                    "batch",
                    models.OneToOneField(
                        help_text="Set when applying starts.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="ledger.batch",
                    ),
                ),
                ("space", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="spaces.space")),
            ],
        ),
        migrations.CreateModel(
            name="Candidate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "rule",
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
                        ]
                    ),
                ),
                ("why", models.TextField()),
                ("changed_at", models.DateTimeField(help_text="The memory's, when it was judged.")),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.memory",
                    ),
                ),
                (
                    "pruning",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="candidates",
                        to="pruning.pruning",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("pruning", "memory"), name="a_candidate_once")],
            },
        ),
    ]
