"""Memories now also have terms for their names, identifiers and languages. A worker gives them to the stored ones."""

import django.db.models.deletion
from django.db import migrations, models

START = """
    INSERT INTO index_reindexing (space_id, done, total)
    SELECT space_id, 0, count(*) FROM index_entry JOIN spaces_scope AS scope ON scope.id = scope_id GROUP BY space_id
"""
# An edit of tags used to leave the old ones' counts behind, where no erasure could find them.
FORGET_OLD_TAGS = "DELETE FROM index_termcount WHERE entries = 0 AND left(term, 1) IN ('#', '=')"


class Migration(migrations.Migration):
    dependencies = [("index", "0008_prefixes")]

    operations = [
        migrations.CreateModel(
            name="Reindexing",
            fields=[
                (
                    "space",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="spaces.space",
                    ),
                ),
                ("cursor", models.CharField(help_text="How far the work has gone through the memories.", null=True)),
                ("done", models.IntegerField(default=0)),
                ("total", models.IntegerField()),
            ],
        ),
        migrations.RunSQL([START, FORGET_OLD_TAGS], migrations.RunSQL.noop),
    ]
