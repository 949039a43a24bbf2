"""Long memories get passages. A worker makes those of the stored ones, whose own vectors serve meanwhile."""

import django.db.models.deletion
import pgvector.django.halfvec
from django.db import migrations, models

# A megabyte of each space's text falls due each minute, newest first, so that new writes do not wait behind it all.
AWAIT_PASSAGES = """
    INSERT INTO index_backlog (memory_id, space_id, due_at)
    SELECT memory.id, space_id, now() + interval '1 minute' * (
        sum(octet_length(text)) OVER (PARTITION BY space_id ORDER BY state <> 'active', memory.id DESC) / 1000000
    )
    FROM ledger_memory AS memory JOIN spaces_space AS space ON space.id = space_id
    WHERE octet_length(text) > 400 AND state <> 'erased' AND stored_embedder ->> 'kind' <> 'client'
    ON CONFLICT DO NOTHING
"""


class Migration(migrations.Migration):
    dependencies = [
        ("index", "0009_reindexing"),
        ("ledger", "0001_initial"),
        ("spaces", "0005_service_health"),
    ]

    operations = [
        migrations.AddField(
            model_name="corpus",
            name="passage_graph_dimensions",
            field=models.PositiveSmallIntegerField(help_text="Set once they have one.", null=True),
        ),
        migrations.AddField(
            model_name="corpus",
            name="passages",
            field=models.IntegerField(db_default=0),
        ),
        migrations.CreateModel(
            name="StagedPassage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory_id", "start", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("memory_id", models.UUIDField()),
                ("start", models.IntegerField()),
                ("end", models.IntegerField()),
                ("vector", pgvector.django.halfvec.HalfVectorField()),
                ("reembedding", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="index.reembedding")),
            ],
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory_id", "start", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("memory_id", models.UUIDField()),
                ("start", models.IntegerField(help_text="An offset into the text, in characters.")),
                ("end", models.IntegerField()),
                ("active", models.BooleanField()),
                ("vector", pgvector.django.halfvec.HalfVectorField()),
                ("generation", models.IntegerField()),
                (
                    "scope",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.scope"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["scope", "active"], name="passage_scope")],
            },
        ),
        # By default, a wide vector is cut up into a side table, which makes a scan several times slower.
        migrations.RunSQL("ALTER TABLE index_passage SET (toast_tuple_target = 8160)", migrations.RunSQL.noop),
        migrations.RunSQL(AWAIT_PASSAGES, migrations.RunSQL.noop),
    ]
