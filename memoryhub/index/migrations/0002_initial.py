import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
import pgvector.django.vector
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("index", "0001_extensions"),
        ("spaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Corpus",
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
                ("entries", models.IntegerField()),
                ("length", models.BigIntegerField()),
                (
                    "graph_dimensions",
                    models.PositiveSmallIntegerField(help_text="Set once it has an HNSW index.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Backlog",
            fields=[
                ("memory_id", models.UUIDField(primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["space", "due_at"], name="backlog_due")],
            },
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                ("memory_id", models.UUIDField(primary_key=True, serialize=False)),
                ("active", models.BooleanField()),
                ("vector", pgvector.django.vector.VectorField()),
                (
                    "scope",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.scope"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["scope", "active"], name="embedding_scope")],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("memory_id", models.UUIDField(primary_key=True, serialize=False)),
                ("active", models.BooleanField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("kind", models.CharField()),
                ("key", models.CharField(null=True)),
                ("tags", django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), size=None)),
                ("terms", models.JSONField(help_text="How often each term occurs.")),
                ("length", models.PositiveIntegerField()),
                ("scope", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="spaces.scope")),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        fields=["scope", "terms"], gin_pending_list_limit=256, name="entry_terms"
                    ),
                    models.Index(condition=models.Q(("key__isnull", False)), fields=["scope", "key"], name="entry_key"),
                ],
            },
        ),
        migrations.CreateModel(
            name="TermCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("term", models.CharField(db_collation="C")),
                ("entries", models.IntegerField()),
                (
                    "scope",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.scope"),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("scope", "term"), name="one_count_for_a_term")],
            },
        ),
    ]
