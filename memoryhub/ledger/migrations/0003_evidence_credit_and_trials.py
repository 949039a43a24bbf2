import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0002_guards"),
    ]

    operations = [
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
                ("since", models.DateTimeField()),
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
            name="Observation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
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
            options={
                "indexes": [
                    models.Index(fields=["memory", "id"], name="observation_by_memory"),
                    models.Index(
                        condition=models.Q(("task__isnull", False)), fields=["task"], name="observation_by_task"
                    ),
                ],
            },
        ),
    ]
