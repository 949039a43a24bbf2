import django.db.models.deletion
import django.db.models.functions.comparison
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
            name="Dataset",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("version", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=memoryhub.core.clock.now)),
                ("actor", models.CharField()),
                ("recipe", models.JSONField()),
                ("counts", models.JSONField()),
                ("labels", models.JSONField(help_text="For each side, the numbers of yes and no.")),
                ("excluded", models.JSONField()),
                ("sha256", models.JSONField()),
                ("withdrawn", models.BooleanField(default=False)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Example",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("retrieval_id", models.UUIDField(null=True, unique=True)),
                ("task", models.TextField()),
                ("execution", models.TextField()),
                ("task_print", models.CharField(help_text="Equal for tasks that differ only in case and white space.")),
                ("created_at", models.DateTimeField()),
                (
                    "suspect",
                    models.BooleanField(
                        help_text="Whether an outcome's text looks poisoned, once screened.", null=True
                    ),
                ),
                ("outcome_label", models.BooleanField(null=True)),
                ("human_label", models.BooleanField(null=True)),
                ("rationale", models.TextField(null=True)),
                ("labelled_by", models.CharField(null=True)),
                ("labelled_at", models.DateTimeField(null=True)),
                (
                    "label",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.comparison.Coalesce("human_label", "outcome_label"),
                        output_field=models.BooleanField(null=True),
                    ),
                ),
                (
                    "label_source",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Case(
                            models.When(human_label__isnull=False, then=models.Value("human")),
                            models.When(outcome_label__isnull=False, then=models.Value("outcome")),
                        ),
                        output_field=models.CharField(null=True),
                    ),
                ),
                (
                    "memory",
                    models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, to="ledger.memory"),
                ),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Row",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("side", models.CharField(choices=[("train", "Train"), ("test", "Test")])),
                ("example_id", models.UUIDField()),
                ("line", models.TextField()),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rows",
                        to="training.dataset",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="dataset_rows",
                        to="ledger.memory",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="dataset",
            constraint=models.UniqueConstraint(fields=("space", "version"), name="dataset_version_is_unique"),
        ),
        migrations.AddIndex(
            model_name="example",
            index=models.Index(fields=["space", "created_at", "id"], name="example_by_time"),
        ),
        migrations.AddIndex(
            model_name="example",
            index=models.Index(
                condition=models.Q(("memory", None), ("suspect", None)), fields=["space"], name="example_unscreened"
            ),
        ),
        migrations.AddIndex(
            model_name="example",
            index=models.Index(fields=["space", "task_print"], name="example_by_task"),
        ),
        migrations.AddConstraint(
            model_name="example",
            constraint=models.CheckConstraint(
                condition=models.Q(("memory", None), ("retrieval_id", None), _connector="OR"),
                name="example_has_one_origin",
            ),
        ),
        migrations.AddIndex(
            model_name="row",
            index=models.Index(fields=["dataset", "side", "id"], name="row_in_order"),
        ),
    ]
