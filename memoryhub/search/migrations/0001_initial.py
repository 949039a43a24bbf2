import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.comparison
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Delta",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("space_id", models.IntegerField()),
                ("at", models.DateTimeField(help_text="Of the retrieval.")),
                (
                    "memory_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        help_text="Null for the outcome of a task as a whole.",
                        null=True,
                        size=None,
                    ),
                ),
                ("retrievals", models.SmallIntegerField(default=0)),
                ("outcomes", models.SmallIntegerField(default=0)),
                ("utility_sum", models.DecimalField(decimal_places=15, default=0, max_digits=28)),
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
            name="LogEdge",
            fields=[
                (
                    "scope",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="spaces.scope",
                    ),
                ),
                ("whole_after", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Retrieval",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
                ("query", models.TextField(null=True)),
                ("scopes", django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), size=None)),
                ("task_id", models.CharField(null=True)),
                ("served", django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
                (
                    "scores",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(), help_text="Empty if another store answered.", size=None
                    ),
                ),
                (
                    "cosines",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(null=True), default=list, size=None
                    ),
                ),
                ("trial_id", models.UUIDField(null=True)),
                ("withheld", models.BooleanField(default=False, help_text="It went without the memories on trial.")),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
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
                ("space", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="spaces.space")),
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
                ("space", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="spaces.space")),
            ],
        ),
        migrations.CreateModel(
            name="ScopeRetrieval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                (
                    "retrieval",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="places", to="recall.retrieval"
                    ),
                ),
                (
                    "scope",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.scope"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Score",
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
                ("retrievals", models.IntegerField(default=0)),
                ("last_served_at", models.DateTimeField(null=True)),
                ("outcomes", models.IntegerField(default=0)),
                ("utility_sum", models.DecimalField(decimal_places=15, default=0, max_digits=28)),
                (
                    "utility_order",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.comparison.Coalesce(
                            django.db.models.functions.comparison.Cast(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("utility_sum"),
                                    "/",
                                    django.db.models.functions.comparison.NullIf("outcomes", models.Value(0)),
                                ),
                                models.FloatField(),
                            ),
                            models.Value(-1.0),
                        ),
                        output_field=models.FloatField(),
                    ),
                ),
                ("fresh_since", models.DateTimeField(null=True)),
                ("fresh_retrievals", models.IntegerField(default=0)),
                ("fresh_outcomes", models.IntegerField(default=0)),
                ("fresh_utility_sum", models.DecimalField(decimal_places=15, default=0, max_digits=28)),
                (
                    "fresh_gain",
                    models.FloatField(default=0, help_text="The strength left from retrievals, at `folded_at`."),
                ),
                ("folded_at", models.DateTimeField(null=True)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField()),
                ("retrievals", models.IntegerField()),
                ("outcomes", models.IntegerField()),
                ("utility_sum", models.DecimalField(decimal_places=15, default=0, max_digits=28)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Outcome",
            fields=[
                (
                    "retrieval",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="recall.retrieval",
                    ),
                ),
                ("at", models.DateTimeField()),
                ("actor", models.CharField()),
                (
                    "trust",
                    models.CharField(
                        choices=[("untrusted", "Untrusted"), ("standard", "Standard"), ("trusted", "Trusted")]
                    ),
                ),
                ("utility", models.FloatField()),
                (
                    "used",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), null=True, size=None),
                ),
                ("execution", models.TextField(null=True)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="retrieval",
            index=models.Index(fields=["space", "at", "id"], name="retrieval_by_time"),
        ),
        migrations.AddIndex(
            model_name="retrieval",
            index=models.Index(
                condition=models.Q(("task_id__isnull", False)), fields=["space", "task_id"], name="retrieval_by_task"
            ),
        ),
        migrations.AddIndex(
            model_name="retrieval",
            index=models.Index(
                condition=models.Q(("trial_id__isnull", False)), fields=["trial_id"], name="retrieval_by_trial"
            ),
        ),
        migrations.AddIndex(
            model_name="retrieval",
            index=django.contrib.postgres.indexes.GinIndex(fields=["served"], name="retrieval_by_memory"),
        ),
        migrations.AddIndex(
            model_name="scoperetrieval",
            index=models.Index(fields=["scope", "at", "retrieval"], name="scope_log"),
        ),
        migrations.AddIndex(
            model_name="score",
            index=models.Index(fields=["space", "retrievals", "memory"], name="score_by_retrievals"),
        ),
        migrations.AddIndex(
            model_name="score",
            index=models.Index(fields=["space", "utility_order", "memory"], name="score_by_utility"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(fields=("space", "hour"), name="one_tally_an_hour"),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(fields=["space", "at"], name="outcome_by_time"),
        ),
        migrations.AddConstraint(
            model_name="outcome",
            constraint=models.CheckConstraint(
                condition=models.Q(("utility__range", (0, 1))), name="utility_is_a_fraction"
            ),
        ),
    ]
