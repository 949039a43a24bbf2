import django.db.models.deletion
from django.db import migrations, models

import memoryhub.core.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Space",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("slug", models.SlugField(max_length=64, unique=True)),
                ("stored_policy", models.JSONField()),
                ("stored_embedder", models.JSONField()),
                (
                    "trial_id",
                    models.UUIDField(help_text="The pruning on trial. Here, so that a search need not ask.", null=True),
                ),
                ("created_at", models.DateTimeField(default=memoryhub.core.clock.now)),
            ],
        ),
        migrations.CreateModel(
            name="Scope",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(blank=True, max_length=512)),
                (
                    "space",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="spaces.space"),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("space", "name"), name="scope_name_is_unique")],
            },
        ),
    ]
