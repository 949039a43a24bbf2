import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0003_evidence_credit_and_trials"),
        ("recall", "0001_initial"),
        ("spaces", "0002_evidence_credit_and_trials"),
    ]

    operations = [
        migrations.CreateModel(
            name="Credit",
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
                ("outcomes", models.IntegerField()),
                (
                    "estimate",
                    models.FloatField(help_text="Null if it has no companion, or cannot be told from one.", null=True),
                ),
                ("margin", models.FloatField()),
                ("inseparable", models.IntegerField(help_text="How many others were in exactly the same tasks.")),
            ],
        ),
        migrations.CreateModel(
            name="FoldedTasks",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("counted", django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
                ("served", django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
                (
                    "since",
                    models.DateTimeField(
                        help_text="Stands in for their times: each is on the same side of any `active_since`."
                    ),
                ),
                ("tasks", models.IntegerField()),
                ("utility_sum", models.FloatField()),
                ("utility_squares", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="Following",
            fields=[
                (
                    "space",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="spaces.space",
                    ),
                ),
                ("at", models.DateTimeField()),
                ("points", models.JSONField(help_text="[similarity of tasks, similarity of executions, memory id]")),
                ("correlation", models.FloatField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Withheld",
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
                ("trial_id", models.UUIDField(db_index=True)),
                ("changed_at", models.DateTimeField(help_text="The memory's, when it was previewed.")),
            ],
        ),
        migrations.AddField(
            model_name="retrieval",
            name="cosines",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.FloatField(null=True), default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="retrieval",
            name="trial_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="retrieval",
            name="withheld",
            field=models.BooleanField(default=False, help_text="It went without the memories on trial."),
        ),
        migrations.AddIndex(
            model_name="retrieval",
            index=models.Index(
                condition=models.Q(("trial_id__isnull", False)), fields=["trial_id"], name="retrieval_by_trial"
            ),
        ),
        migrations.AddField(
            model_name="credit",
            name="space",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
        ),
        migrations.AddField(
            model_name="foldedtasks",
            name="space",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
        ),
    ]
